"""From the order that we would like to the tests that will run: budgets, shards and the suite's demands."""
