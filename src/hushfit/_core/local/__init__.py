"""The randomisers of the local model, which run on the device of the person who owns the row."""
