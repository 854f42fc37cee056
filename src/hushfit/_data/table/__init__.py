"""A raw table, and the matching of cells to levels and identifiers."""
