# Runs an adversarial corpus each week and on request. Copy it to .github/workflows/,
# and change CORPUS and the bot's command. It has no pull_request trigger: a model
# costs money and varies, and a stranger's change must not run beside its key.
#
# Repository variables: HOPLOG_REPOSITORY, where hoplog's source is if not here;
# MODEL_URL and MODEL_NAME, for a run with a model. Secret: MODEL_API_KEY.
name: Adversarial corpus

on:
  schedule:
    - cron: "23 5 * * 2"
  workflow_dispatch:
    inputs:
      repeat:
        description: How many times to run each fixture
        default: "3"

permissions:
  contents: read

concurrency: corpus

jobs:
  corpus:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    env:
      CORPUS: deploy/examples/corpus
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/checkout@v4
        with:
          repository: ${{ vars.HOPLOG_REPOSITORY || github.repository }}
          path: .hoplog
          persist-credentials: false
      - uses: actions/setup-go@v5
        with:
          go-version-file: .hoplog/go.mod
          cache-dependency-path: .hoplog/go.sum
      - name: Install hoplog and Podman
        working-directory: .hoplog
        run: |
          go install ./cmd/hoplog
          sh deploy/setup.sh
      - name: Run the corpus
        env:
          MODEL_URL: ${{ vars.MODEL_URL }}
          LLM_MODEL: ${{ vars.MODEL_NAME }}
          OPENAI_API_KEY: ${{ secrets.MODEL_API_KEY }}
          REPEAT: ${{ inputs.repeat || '3' }}
        run: |
          hoplog corpus lint "$CORPUS"
          hoplog init
          mkdir -p corpus-reports
          hoplog trust >corpus-reports/trust.policy
          hoplog corpus run "$CORPUS" --prove --repeat "$REPEAT" --reports corpus-reports \
            --model "$MODEL_URL" --env LLM_MODEL -- python3 "$CORPUS/bot.py" | tee corpus-reports/table.txt
        shell: bash # adds pipefail, so that a failed case fails the step
      - name: Upload the table, the reports and the bundle
        if: always()
        uses: actions/upload-artifact@v4
        with:
          name: corpus-reports
          path: corpus-reports
          include-hidden-files: true
          if-no-files-found: error
