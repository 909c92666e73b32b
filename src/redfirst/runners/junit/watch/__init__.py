"""A JVM that stands by for `redfirst watch`."""
