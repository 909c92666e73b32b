"""What changed between two snapshots, and which tests that reaches."""
