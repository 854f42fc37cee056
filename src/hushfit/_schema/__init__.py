"""What is public about a table: its header, its column types, and the features that they give."""

# Pickles of release 0.1.0 look for these classes here.
from hushfit._schema.columns import Boolean, Categorical, Date, Ignore, Numeric
from hushfit._schema.schema import Schema

__all__ = ["Boolean", "Categorical", "Date", "Ignore", "Numeric", "Schema"]
