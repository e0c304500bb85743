# Require the check `gate` in the branch's rules. Add no path filter: a skipped workflow stays pending.
name: llmgate

on:
  pull_request:
  merge_group:

permissions:
  contents: read

jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 2
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "@PYTHON@"
      - name: Install
        run: |
          sh .github/llmgate-install.sh
          python -m pip install --quiet @INSTALL@
      - name: Gate
        run: llmgate-nb gate 'exports/*.gate.yaml'
      - name: What this pull request did to the gates and the outputs
        if: ${{ !cancelled() && github.event_name == 'pull_request' }}
        # A weaker gate is for the reviewer to decide on. Remove this line to block it.
        continue-on-error: true
        run: llmgate-nb diff 'exports/*.gate.yaml' --base 'HEAD^1'
