"""Which tests must run. It has no weights and no limits, and where evidence is lacking it widens by a named rule."""
