"""Predictions and diagnostics, which are exact. NOT PRIVATE: no fit may use them."""
