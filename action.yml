name: redfirst
description: Run every test on the main branch and the affected tests in a pull request, with one summary of what broke.
inputs:
  command:
    description: The test command, such as `pytest`, `python manage.py test` or `mvn test`.
  step:
    description: "`test`; or for shards and a matrix also `plan` before the tests and `merge` after them."
    default: test
  options:
    description: More options for `redfirst run`, such as `--fail-untested`.
  label:
    description: A pull request with this label runs every test.
    default: all tests
  shadow:
    description: With `true`, pull requests run every test too, and the summary says what `--affected` would have missed.
    default: "false"
  shard:
    description: K/N, to run one shard. A `merge` step must follow.
  part:
    description: A name for this job of a matrix, if a `merge` step is to follow.
  record:
    description: The output of the `plan` step, so that all shards start from one record.
  name:
    description: Keeps the records of separate suites in one repository apart.
    default: tests
  working-directory:
    description: The project's folder, which gets `.redfirst`.
    default: .
  redfirst:
    description: How to start redfirst, such as `uv run redfirst`.
    default: redfirst
outputs:
  record:
    description: The key of the record that was found, or `none`.
    value: ${{ steps.restore.outputs.cache-matched-key || 'none' }}
runs:
  using: composite
  steps:
    - id: restore
      uses: actions/cache/restore@v5
      with:
        path: ${{ inputs.working-directory }}/.redfirst
        key: ${{ inputs.record || format('redfirst/{0}/{1}/', inputs.name, github.event.pull_request.base.sha || github.sha) }}
        restore-keys: ${{ !inputs.record && format('redfirst/{0}/', inputs.name) || '' }}
        lookup-only: ${{ inputs.step == 'plan' }}
    - id: test
      if: inputs.step == 'test'
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        REDFIRST_PROGRAM: ${{ inputs.redfirst }}
        REDFIRST_COMMAND: ${{ inputs.command }}
        REDFIRST_FLAGS: ${{ inputs.options }}
        REDFIRST_SHARD: ${{ inputs.shard }}
        REDFIRST_SELECTS: >-
          ${{ (github.event.pull_request && inputs.shadow != 'true'
          && !contains(github.event.pull_request.labels.*.name, inputs.label)) == true }}
        REDFIRST_PART: ${{ inputs.part }}${{ inputs.shard }}
      run: |
        echo "part=$(printf %s "$REDFIRST_PART" | tr -c 'A-Za-z0-9._' -)" >> "$GITHUB_OUTPUT"
        flags="--prove $REDFIRST_FLAGS ${REDFIRST_SHARD:+--shard=$REDFIRST_SHARD}"
        if [ "$REDFIRST_SELECTS" = true ]; then flags="--affected $flags"; fi
        eval "$REDFIRST_PROGRAM run $flags -- $REDFIRST_COMMAND"
    - if: ${{ !cancelled() && steps.test.outputs.part }}
      uses: actions/upload-artifact@v7
      with:
        name: redfirst-${{ inputs.name }}--${{ steps.test.outputs.part }}
        path: ${{ inputs.working-directory }}/.redfirst
        include-hidden-files: true
        overwrite: true
    - if: inputs.step == 'merge'
      uses: actions/download-artifact@v8
      with:
        pattern: redfirst-${{ inputs.name }}--*
        path: ${{ runner.temp }}/redfirst-parts
    - id: merge
      if: inputs.step == 'merge'
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        REDFIRST_PROGRAM: ${{ inputs.redfirst }}
        REDFIRST_FLAGS: ${{ inputs.options }}
      run: eval "$REDFIRST_PROGRAM merge --check $REDFIRST_FLAGS" '"$RUNNER_TEMP/redfirst-parts"'
    - id: summary
      if: ${{ !cancelled() && inputs.step != 'plan' && !steps.test.outputs.part }}
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        REDFIRST_PROGRAM: ${{ inputs.redfirst }}
      run: |
        if eval "$REDFIRST_PROGRAM triage --format markdown" >> "$GITHUB_STEP_SUMMARY"; then
          eval "$REDFIRST_PROGRAM triage --format github"
        else
          echo "### redfirst: no run was recorded; see the log" >> "$GITHUB_STEP_SUMMARY"
        fi
    - if: ${{ !cancelled() && steps.summary.outcome == 'success' && !github.event.pull_request }}
      uses: actions/cache/save@v5
      with:
        path: ${{ inputs.working-directory }}/.redfirst
        key: redfirst/${{ inputs.name }}/${{ github.sha }}/${{ github.run_id }}-${{ github.run_attempt }}
