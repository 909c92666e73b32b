"""The two papers' experiments, on any project.

`pytest_server` and `swap` run inside the project's own interpreter, so they need only pytest.
"""
