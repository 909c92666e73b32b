"""The pytest adapter. The commands use parts of it where pytest is not installed. PYTEST_DONT_REWRITE"""
