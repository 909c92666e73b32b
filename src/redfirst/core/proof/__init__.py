"""Finding by experiment the edits that make a test fail."""
