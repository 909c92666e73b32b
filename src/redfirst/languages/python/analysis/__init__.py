"""Reading Python source into units and blocks."""
