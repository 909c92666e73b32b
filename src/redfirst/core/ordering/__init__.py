"""The orders: which tests we would like to run first."""
