# The job checks out the default branch and keeps no credentials on disk. Code from a pull request
# or a model runs only inside deputy's sandbox, which has no token and no network.
name: deputy
on:
  issues:
    types: [assigned, labeled]
  issue_comment:
    types: [created]
  pull_request_target:
    types: [opened, reopened, synchronize, edited, closed]
  pull_request_review:
  workflow_run:
    # The workflows whose red builds are triaged.
    workflows: %WORKFLOWS%
    types: [completed]
  push:
    branches: [%BASE%]
  schedule:
    - cron: "17 */6 * * *"
  workflow_dispatch:
# The runner's own token only checks out. deputy acts with the agent's.
permissions:
  contents: read
jobs:
  answer:
    if: github.event_name != 'issue_comment' || contains(github.event.comment.body, '/deputy')
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
%CHECKOUT%%TOOLCHAIN%%ACTION%%MODEL%
