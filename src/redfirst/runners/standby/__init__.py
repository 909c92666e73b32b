"""What `redfirst watch` needs of a runner: a process that stands by, ready to run tests when asked."""
