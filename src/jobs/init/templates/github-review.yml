# A review of a fork's pull request starts a job that has no token. This workflow does nothing but
# end, which starts deputy.yml from the default branch.
name: deputy review
on:
  pull_request_review:
    types: [submitted, dismissed]
permissions: {}
jobs:
  relay:
    runs-on: ubuntu-latest
    steps:
      - run: "true"
