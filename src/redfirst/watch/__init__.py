"""`redfirst watch`: run the affected tests on each save."""
