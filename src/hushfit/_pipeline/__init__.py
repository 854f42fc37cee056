"""One fit: check, charge, learn the schema, encode, solve."""
