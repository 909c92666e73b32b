"""What redfirst would have done on a repository's own commits.

`timeline` runs inside the project's own interpreter, so it needs only pytest.
"""
