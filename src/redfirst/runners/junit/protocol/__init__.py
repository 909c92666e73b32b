"""The messages of the agent in each test JVM."""
