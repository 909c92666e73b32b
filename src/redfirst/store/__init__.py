"""The SQLite store and the exchange formats."""
