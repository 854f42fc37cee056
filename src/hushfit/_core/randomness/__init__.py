"""Secret randomness: the cryptographic generator and the exact samplers."""
