"""Python projects: their files, the analysis of their source, and the recorders."""
