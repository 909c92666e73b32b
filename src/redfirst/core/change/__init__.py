"""What was edited, and who mentions it."""
