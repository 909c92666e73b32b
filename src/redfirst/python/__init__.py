"""Python source analysis and the two recorders."""
