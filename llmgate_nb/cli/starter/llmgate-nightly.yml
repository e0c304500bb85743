# The judges report here, and block nothing. History is kept on the branch llmgate-history.
name: llmgate nightly

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: write

concurrency: llmgate-nightly

jobs:
  nightly:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          lfs: true
      - uses: actions/setup-python@v6
        with:
          python-version: "@PYTHON@"
      - name: Install # Add what your judges need.
        run: |
          sh .github/llmgate-install.sh @INSTALL_LAB@
      - name: Fetch the history
        run: |
          git worktree add --detach .llmgate/history
          cd .llmgate/history
          found=$(git ls-remote --heads origin llmgate-history)
          if [ -n "$found" ]; then
            git fetch --depth 1 origin llmgate-history
            git switch --detach FETCH_HEAD
          else
            git switch --orphan llmgate-history
          fi
      - name: Report
        env: # Add your app's other keys.
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
          SLACK_WEBHOOK_URL: ${{ secrets.SLACK_WEBHOOK_URL }}
        run: |
          shopt -s nullglob
          advisories=(exports/*.advisory.yaml)
          [ "${#advisories[@]}" -gt 0 ] || echo "::notice::Nothing to report: exports/ has no *.advisory.yaml."
          status=0
          for advisory in "${advisories[@]}"; do
            llmgate-nb nightly "$advisory" --record --history .llmgate/history \
              -p link "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/actions/runs/$GITHUB_RUN_ID" || status=$?
          done
          exit "$status"
      - name: Keep the history
        if: ${{ !cancelled() }}
        run: |
          cd .llmgate/history
          git add --all
          if git diff --cached --quiet; then exit 0; fi
          git -c user.name=llmgate-nb -c user.email=llmgate-nb@localhost commit --message "Nightly"
          git push origin HEAD:refs/heads/llmgate-history
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: nightly
          path: .llmgate/nightly
          include-hidden-files: true
          if-no-files-found: ignore
