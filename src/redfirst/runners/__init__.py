"""One package for each test runner. Every pytest start loads this file. PYTEST_DONT_REWRITE"""
