name: deputy
description: Installs a released deputy binary, and answers the event that started the job
inputs:
  token:
    description: The agent's token for the forge
    default: ${{ github.token }}
  version:
    description: The release to install
    default: 0.1.0
  releases:
    description: The address that holds the releases. By default, those of the repository that this action comes from
    default: ""
  run:
    description: With `false`, deputy is only put on PATH
    default: "true"
runs:
  using: composite
  steps:
    - name: Install deputy
      shell: bash
      env:
        RELEASES: ${{ inputs.releases }}
        VERSION: ${{ inputs.version }}
        SOURCE: ${{ github.action_repository }}
      run: |
        if [ -z "$RELEASES" ] && [ -n "$SOURCE" ] && [[ "$GITHUB_ACTION_PATH" != "$GITHUB_WORKSPACE"/* ]]; then
          RELEASES="$GITHUB_SERVER_URL/$SOURCE/releases/download"
        fi
        sh "$GITHUB_ACTION_PATH/install.sh" "$RELEASES" "$VERSION" "$RUNNER_TEMP/deputy"
        echo "$RUNNER_TEMP/deputy" >> "$GITHUB_PATH"
    - name: Answer the event
      if: inputs.run == 'true'
      shell: bash
      env:
        DEPUTY_FORGE_TOKEN: ${{ inputs.token }}
      run: deputy event
