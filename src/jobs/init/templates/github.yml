# Every job checks out the default branch and keeps no credentials on disk. Code from a pull
# request or a model runs only inside deputy's sandbox, which has no token and no network.
name: deputy
on:
  issues:
    types: [assigned, labeled]
  issue_comment:
    types: [created]
  pull_request_target:
    types: [opened, reopened, synchronize, edited, closed]
  workflow_run:
    # The workflows whose red builds are triaged, and the relay of reviews.
    workflows: %WORKFLOWS%
    types: [completed]
  push:
    branches: [%BASE%]
  schedule:
    - cron: "17 */6 * * *"
  workflow_dispatch:
permissions: {}
jobs:
  # Tickets, revisions and red builds. Only this job has a model's key.
  answer:
    if: >-
      github.event_name != 'pull_request_target' && github.event_name != 'push' &&
      (github.event_name != 'issue_comment' || contains(github.event.comment.body, '/deputy'))
    runs-on: ubuntu-latest
    timeout-minutes: 60
    # The reviews and comments of one pull request take turns, so that no revision is paid for twice.
    concurrency: >-
      deputy-answer-${{ github.event.issue.number ||
      github.event.workflow_run.event == 'pull_request_review' && github.event.workflow_run.pull_requests[0].number ||
      github.event.workflow_run.id || 'poll' }}
    permissions:
      actions: write
      contents: write
      issues: write
      pull-requests: write
      statuses: write
    steps:
%CHECKOUT%%TOOLCHAIN%%ACTION%%MODEL%
  # The required status, and the record of merges and closes.
  gate:
    if: github.event_name == 'pull_request_target'
    runs-on: ubuntu-latest
    timeout-minutes: 60
    concurrency: deputy-gate-${{ github.event.pull_request.number }}-${{ github.event.action == 'closed' }}
    permissions:
      contents: write
      pull-requests: write
      statuses: write
    steps:
%CHECKOUT%%TOOLCHAIN%%ACTION%
  # The record of reverts.
  record:
    if: github.event_name == 'push'
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
%CHECKOUT%%ACTION%
