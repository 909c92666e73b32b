"""Running pytest on a variant of the project, in a copy of it."""
