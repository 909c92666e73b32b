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
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: ${{ runner.temp }}/bin/micromamba
      - uses: actions/cache@v5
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
  other-systems:
    # This job has not been run yet, so it may fail without blocking a merge. Once it passes, remove continue-on-error.
    continue-on-error: true
    strategy:
      fail-fast: false
      matrix:
        os: [macos-latest, windows-latest]
        python: ["3.11", "3.14"] # One for each recorder.
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: ${{ matrix.python }}
      - run: python -m pip install ".[test]"
      - run: >-
          python -m pytest --redfirst -n auto --dist loadfile tests/core tests/python tests/cli
          tests/plugin/test_run.py tests/plugin/test_dependencies.py tests/plugin/test_cold_start.py
