# GitLab starts no pipeline for issues or reviews, so this job polls from the default branch: add a
# pipeline schedule. Keep DEPUTY_FORGE_TOKEN and the model's key in protected, masked variables.
# Code from a merge request or a model runs only inside deputy's sandbox, with no token or network.
deputy:
  stage: %STAGE%
  needs: []
  image: %IMAGE%
  resource_group: deputy
  timeout: 1h
  inherit:
    default: false
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH && $CI_PIPELINE_SOURCE =~ /^(schedule|trigger|web|api)$/
  script:
    # The project's dependencies, installed without the secrets.
    - env -u DEPUTY_FORGE_TOKEN -u ANTHROPIC_API_KEY -u OPENAI_API_KEY sh -c %INSTALL%
    - sh .gitlab/ci/install-deputy.sh "${DEPUTY_RELEASES:-%RELEASES%}" %VERSION% /tmp/deputy
    - PATH="/tmp/deputy:$PATH" deputy event
