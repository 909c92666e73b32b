# Jobs to extend. The default branch runs every test and records. A merge request runs the affected tests.
# docs/ci.md explains them.

.redfirst:
  variables:
    GIT_DEPTH: 0
    REDFIRST_PROGRAM: redfirst
    REDFIRST_COMMAND: pytest
    REDFIRST_FLAGS: ""
    REDFIRST_LABEL: all tests
    REDFIRST_SHADOW: "false"
    REDFIRST_RECORD: $CI_JOB_NAME_SLUG
    REDFIRST_POLICY: pull
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
      variables: { REDFIRST_POLICY: pull-push }
  cache: &cache
    key: redfirst-$REDFIRST_RECORD
    paths: [.redfirst]
    policy: $REDFIRST_POLICY
    unprotect: true # Otherwise a merge request could not read the default branch's record.
    when: always
  script:
    - |
      flags="--prove $REDFIRST_FLAGS ${REDFIRST_SHARDS:+--shard=${CI_NODE_INDEX:-1}/${CI_NODE_TOTAL:-1}}"
      case ",${CI_MERGE_REQUEST_LABELS:-}," in
        *",$REDFIRST_LABEL,"*) ;;
        *) if [ -n "${CI_MERGE_REQUEST_IID:-}" ] && [ "$REDFIRST_SHADOW" != true ]; then flags="--affected $flags"; fi ;;
      esac
      status=0
      eval "$REDFIRST_PROGRAM run $flags -- $REDFIRST_COMMAND" || status=$?
    - &summary |
      eval "$REDFIRST_PROGRAM triage --format markdown" > redfirst.md ||
        echo "### redfirst: no run was recorded; see the log" > redfirst.md
      exit $status
  artifacts:
    when: always
    expose_as: redfirst
    paths: [redfirst.md]

# Give it `parallel: N`, and follow it with a job that extends .redfirst-merge.
.redfirst-shard:
  extends: .redfirst
  variables:
    REDFIRST_SHARDS: "true"
    REDFIRST_RECORD: shards
  cache: { <<: *cache, policy: pull }
  after_script:
    - mkdir -p .redfirst-parts && cp -R .redfirst ".redfirst-parts/${CI_NODE_INDEX:-1}"
  artifacts:
    expose_as: null
    paths: [.redfirst-parts]

.redfirst-merge:
  extends: .redfirst
  stage: .post
  variables:
    REDFIRST_RECORD: shards
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
      when: always
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
      when: always
      variables: { REDFIRST_POLICY: pull-push }
  script:
    - |
      status=0
      eval "$REDFIRST_PROGRAM merge --check $REDFIRST_FLAGS .redfirst-parts" || status=$?
    - *summary
