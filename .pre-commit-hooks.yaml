- id: guards
  name: guards
  description: Check that the Cargo workspaces agree, in what would be committed.
  entry: guards --staged
  language: python
  pass_filenames: false
  always_run: true
  stages: [pre-commit, pre-merge-commit, manual]
  minimum_pre_commit_version: "3.2.0"

- id: guards-fix
  name: guards --fix
  description: Fix what needs no judgment. It may run cargo, and leaves existing drift to `guards align`.
  entry: guards --fix
  language: python
  pass_filenames: false
  always_run: true
  stages: [pre-commit, manual]
  minimum_pre_commit_version: "3.2.0"
