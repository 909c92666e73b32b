"""The plan as ranks for the agent."""
