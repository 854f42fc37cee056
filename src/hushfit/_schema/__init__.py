"""What is public about a table: its header, its column types, and the features that they give."""
