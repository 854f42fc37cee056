"""The receipt of a result, and the check that it adds up."""

# Pickles of release 0.1.0 look for these classes here.
from hushfit._receipt.lines import Release, Stage
from hushfit._receipt.receipt import Receipt

__all__ = ["Receipt", "Release", "Stage"]
