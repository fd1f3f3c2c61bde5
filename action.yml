name: Talon conformance
description: Judge a Kestrel Talon feature against its contract, and write the job summary.
inputs:
  target:
    description: A project folder, a wheel, a requirement, a git URL or a Python interpreter. `.` is the target that pyproject.toml names, or else this folder.
    default: .
  contract:
    description: 0.2.13 or 0.3.1; by default the latest.
  baseline:
    description: A TOML file of known failures; by default the one that pyproject.toml names.
  strict:
    description: Whether every failure that the baseline does not excuse fails the job.
    default: "false"
  profiles:
    description: Only these profiles, separated by commas.
  base:
    description: A target or a recording to compare with, such as a checkout of the base branch.
outputs:
  differs:
    description: With `base`, whether more than wording differs from it.
    value: ${{ steps.judge.outputs.differs }}
  reports:
    description: The directory that holds report.json, junit.xml and report.html, and with `base` diff.md.
    value: ${{ steps.judge.outputs.reports }}
runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.11"
        update-environment: false
    - shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      # On a container or a self-hosted runner, that Python finds its library only by this path.
      run: |
        export LD_LIBRARY_PATH="${PYTHON%/bin/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
        "$PYTHON" -m venv "$RUNNER_TEMP/talon-kit"
        "$RUNNER_TEMP/talon-kit/bin/pip" install --quiet \
          --constraint "$GITHUB_ACTION_PATH/constraints.txt" "$GITHUB_ACTION_PATH"
    - id: judge
      shell: bash
      # Through the environment, so that no input is ever read as shell.
      env:
        INPUT_TARGET: ${{ inputs.target }}
        INPUT_CONTRACT: ${{ inputs.contract }}
        INPUT_BASELINE: ${{ inputs.baseline }}
        INPUT_BASE: ${{ inputs.base }}
        INPUT_STRICT: ${{ inputs.strict }}
        INPUT_PROFILES: ${{ inputs.profiles }}
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        export LD_LIBRARY_PATH="${PYTHON%/bin/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
        "$RUNNER_TEMP/talon-kit/bin/talon-conformance" action
