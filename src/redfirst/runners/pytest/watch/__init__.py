"""A pytest that stands by for `redfirst watch`. PYTEST_DONT_REWRITE"""
