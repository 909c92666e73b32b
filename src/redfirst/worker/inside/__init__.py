"""What runs inside a worker. PYTEST_DONT_REWRITE

A trial's interpreter may lack redfirst, so `boot/sitecustomize.py` loads this package there as `redfirst_worker`. Its
modules import only each other, the standard library and, for its trials, pytest.
"""
