"""A fitted model in text and HTML, from its released values alone."""
