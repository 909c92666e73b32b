"""What the runners of Python tests share. PYTEST_DONT_REWRITE"""
