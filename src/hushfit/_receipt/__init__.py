"""The receipt of a result, and the check that it adds up."""
