"""Other tools' files: JUnit XML, matrices and coverage.py's data."""
