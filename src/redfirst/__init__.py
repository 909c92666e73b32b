"""Run the likeliest failures first. PYTEST_DONT_REWRITE"""
