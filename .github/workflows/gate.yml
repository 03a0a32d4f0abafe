# Reproduces the study and holds its best model to the gate. A pull request gets the verdict as a comment; a push to
# main promotes. Without the MLFLOW_TRACKING_URI secret it uses a store of its own. See docs/deployment.md.
name: gate

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: gate-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

defaults:
  run:
    shell: bash

jobs:
  gate:
    runs-on: ${{ vars.XAIGATE_RUNNER || 'ubuntu-latest' }}
    timeout-minutes: 120
    env:
      MODEL: ${{ vars.XAIGATE_MODEL || 'quickstart' }}
      POLICY: ${{ vars.XAIGATE_POLICY || 'default' }}
      MLFLOW_TRACKING_URI: ${{ secrets.MLFLOW_TRACKING_URI || 'sqlite:///mlflow.db' }}
      MLFLOW_TRACKING_USERNAME: ${{ secrets.MLFLOW_TRACKING_USERNAME }}
      MLFLOW_TRACKING_PASSWORD: ${{ secrets.MLFLOW_TRACKING_PASSWORD }}
      AWS_ACCESS_KEY_ID: ${{ secrets.AWS_ACCESS_KEY_ID }}
      AWS_SECRET_ACCESS_KEY: ${{ secrets.AWS_SECRET_ACCESS_KEY }}
      AWS_ENDPOINT_URL: ${{ vars.AWS_ENDPOINT_URL }}
      MLFLOW_DISABLE_TELEMETRY: "true"
      AWS_EC2_METADATA_DISABLED: "true"
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Install
        run: |
          make install
          echo "$PWD/.venv/bin" >> "$GITHUB_PATH"
      - name: Reproduce
        env:
          # A pull request trains into a store of its own, so it cannot move the shared alias `candidate`.
          MLFLOW_TRACKING_URI: ${{ github.event_name == 'push' && env.MLFLOW_TRACKING_URI || 'sqlite:///mlflow.db' }}
        run: |
          # The plan is not cached, and --pull would pass over it.
          dvc repro plan
          if [ -n "$(dvc config core.remote 2>/dev/null)" ]; then
            echo "HAS_REMOTE=1" >> "$GITHUB_ENV"
            dvc repro --pull
          else
            dvc repro
          fi
          # It registers the candidate, which DVC's cache does not.
          dvc repro --force --single-item compare
          mlflow artifacts download --artifact-uri "models:/$MODEL@candidate" --dst-path outputs/candidate
          echo "BEST=$(dirname outputs/candidate/data/*/bundle.json)" >> "$GITHUB_ENV"
      - name: Judge
        if: github.event_name == 'pull_request'
        run: xaigate promote "$BEST" "name=$MODEL" "gate=$POLICY" --dry-run
      # First, so that the monitor can pull the data of the new champion.
      - name: Push the data
        if: github.event_name == 'push' && env.HAS_REMOTE
        run: dvc push
      - name: Promote
        if: github.event_name == 'push'
        run: xaigate promote "$BEST" "name=$MODEL" "gate=$POLICY"
      - name: Show the verdict
        if: ${{ !cancelled() && hashFiles('outputs/verdict/verdict.md') }}
        run: cat outputs/verdict/verdict.md >> "$GITHUB_STEP_SUMMARY"
      # Not the model card, which shows patients' images.
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: verdict
          path: outputs/verdict/verdict.*

  # Apart, so that the token that may write never meets the pull request's code. A fork's token cannot write.
  comment:
    needs: gate
    if: ${{ !cancelled() && github.event.pull_request.head.repo.full_name == github.repository }}
    runs-on: ubuntu-latest
    permissions:
      pull-requests: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: verdict
      - name: Post the verdict
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: gh pr comment "$NUMBER" --body-file verdict.md --edit-last --create-if-none
