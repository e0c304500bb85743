# For an author who has no key. This RUNS THE COMMIT'S CODE WITH YOUR KEYS: review all of it first.
# The author downloads the patch, and runs `git apply recording.patch`.
name: llmgate record

on:
  workflow_dispatch:
    inputs:
      commit:
        description: The full hash of the commit that you reviewed
        required: true
      recipe:
        description: The recipe
        required: true
        default: recordings/app.record.yaml

permissions:
  contents: read

jobs:
  record:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    env:
      COMMIT: ${{ inputs.commit }}
      RECIPE: ${{ inputs.recipe }}
    steps:
      - name: Refuse a branch, which may have moved since the review
        run: |
          [[ "$COMMIT" =~ ^[0-9a-f]{40}$ ]] || { echo "Give the commit's full hash."; exit 1; }
      - uses: actions/checkout@v5
        with:
          ref: ${{ inputs.commit }}
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "@PYTHON@"
      - name: Install
        run: |
          sh .github/llmgate-install.sh
          python -m pip install --quiet @INSTALL_ENDPOINT@
      - name: Record
        env: # Add your app's other keys.
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
        run: |
          llmgate-nb record "$RECIPE"
          git ls-files -z --others --exclude-standard --exclude node_modules -- '*.jsonl' '*.stamp.json' |
            xargs -0 --no-run-if-empty git add --intent-to-add --
          git diff --binary -- '*.jsonl' '*.stamp.json' > recording.patch
      - uses: actions/upload-artifact@v7
        with:
          name: recording
          path: recording.patch
