"""The algorithms: pure, with no I/O and no knowledge of any language."""
