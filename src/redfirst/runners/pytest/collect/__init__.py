"""Between pytest's collection and its first test: placing and ordering the items."""
