name: guards
description: Check that the Cargo workspaces of a monorepo agree, and annotate the lines that do not.

inputs:
  guards:
    description: The guards to run, separated by spaces. Default, all that are configured.
    default: ""
  root:
    description: The folder to check.
    default: "."
  config:
    description: The config. Default, guards.toml in the root.
    default: ""
  since:
    description: Report only what is new since the merge base with this revision. Needs the history.
    default: ""
  sarif-file:
    description: Also write a SARIF report to this file.
    default: ""
  python-version:
    description: The Python to run on, 3.11 or later. The job's own Python is left as it is.
    default: "3.13"

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: ${{ inputs.python-version }}
        update-environment: false

    # Without -I, Python would import modules from the checked tree. In a container job it finds
    # its own library only through LD_LIBRARY_PATH, which setup-python leaves unset here.
    - name: Install guards
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        export LD_LIBRARY_PATH="${PYTHON%/*/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
        "$PYTHON" -I -m venv "$RUNNER_TEMP/guards"
        scripts="$RUNNER_TEMP/guards/bin"
        [ -d "$scripts" ] || scripts="$RUNNER_TEMP/guards/Scripts"
        cd "$GITHUB_ACTION_PATH"
        "$scripts/python" -I -m pip install --quiet --disable-pip-version-check ".[ffi]"

    # Inputs go through the environment, so that none is read as shell code.
    - name: Run guards
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        GUARDS: ${{ inputs.guards }}
        ROOT: ${{ inputs.root }}
        CONFIG: ${{ inputs.config }}
        SINCE: ${{ inputs.since }}
        SARIF_FILE: ${{ inputs.sarif-file }}
      run: |
        scripts="$RUNNER_TEMP/guards/bin"
        [ -d "$scripts" ] || scripts="$RUNNER_TEMP/guards/Scripts"
        export LD_LIBRARY_PATH="${PYTHON%/*/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
        project=("--root=$ROOT")
        [ -z "$CONFIG" ] || project+=("--config=$CONFIG")
        if [[ -z $GUARDS || " $GUARDS " =~ [[:space:]](advisories|api-paths)[[:space:]] ]]; then
          "$scripts/guards" fetch --if-configured "${project[@]}" || fetched=$?
        fi
        check=("$scripts/guards" check "${project[@]}")
        [ -z "$SINCE" ] || check+=("--since=$SINCE")
        set -o noglob
        for guard in $GUARDS; do check+=("$guard"); done
        if [ -n "$SARIF_FILE" ]; then
          "${check[@]}" --format sarif > "$RUNNER_TEMP/guards/report.sarif" || status=$?
          [ "${status:-0}" -le 1 ] || exit "$status"
        fi
        "${check[@]}" --format github || status=$?
        # Only now, so that no check sees the report among the repository's files.
        [ -z "$SARIF_FILE" ] || cat "$RUNNER_TEMP/guards/report.sarif" > "$SARIF_FILE"
        exit "${fetched:-${status:-0}}"
