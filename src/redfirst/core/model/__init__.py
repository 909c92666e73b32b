"""What redfirst knows of a project: its code, its tests, and what its runs found."""
