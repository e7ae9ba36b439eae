name: rollcheck
description: Install rollcheck, and fail if a change to a controller causes a regression in any property
branding: {icon: check-circle, color: blue}

inputs:
  package:
    description: The directory of the Go package whose test calls Gate, which compares the pull request's build with its base's
  run:
    description: The pattern that selects that test
    default: ^TestReconcilers
  base:
    description: The revision to compare with. Defaults to the merge base with the pull request's target branch
  old:
    description: Without package, the planners before the change, as comma-separated built-in names or cmd:COMMAND
  new:
    description: The planners after the change. Without package, old and new, the action only adds rollcheck to PATH
  args:
    description: Additional flags and paths for `rollcheck diff`. Supports shell-like quoting, without expansion
  out:
    description: The output directory for diff.md, diff.json, accepted.yaml and the traces
    default: rollcheck-results
  version:
    description: The release to install, such as v0.2.0. Defaults to the action's version

runs:
  using: composite
  steps:
    - shell: bash
      run: '"$GITHUB_ACTION_PATH/.github/action/install"'
      env:
        REPOSITORY: ${{ github.action_repository || github.repository }}
        VERSION: ${{ inputs.version }}
    - shell: bash
      if: inputs.package != '' || inputs.old != '' || inputs.new != '' || inputs.args != ''
      run: '"$GITHUB_ACTION_PATH/.github/action/diff"'
      env:
        PACKAGE: ${{ inputs.package }}
        RUN: ${{ inputs.run }}
        ROLLCHECK_BASE: ${{ inputs.base }}
        OLD: ${{ inputs.old }}
        NEW: ${{ inputs.new }}
        ARGS: ${{ inputs.args }}
        OUT: ${{ inputs.out }}
