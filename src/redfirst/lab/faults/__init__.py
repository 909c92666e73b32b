"""Seeding faults in a copy of a project, and running its tests against them."""
