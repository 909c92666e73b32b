"""Class files, and the agent that records them."""
