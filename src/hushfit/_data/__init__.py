"""Code that sees rows and knows no epsilon. Its claim: a row depends on its own record alone."""
