"""The two papers' experiments and their statistics."""
