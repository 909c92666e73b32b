name: CI
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: ${{ runner.temp }}/bin/micromamba
      - uses: actions/cache@v4
        with:
          path: .redfirst
          key: redfirst-${{ github.sha }}
          restore-keys: redfirst-
      - run: PATH="$RUNNER_TEMP/bin:$PATH" bash .ci/run
      - name: Say what to read first
        if: failure() && hashFiles('.redfirst/store.db') != ''
        run: |
          .venv/bin/redfirst triage --format markdown >> "$GITHUB_STEP_SUMMARY"
          .venv/bin/redfirst triage --format github
