"""Public problems, and the steps that solve them. No row is involved."""
