"""What the imports of a project leave in memory, read without running any of its code."""
