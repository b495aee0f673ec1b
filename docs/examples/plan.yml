# Comments on each pull request with what it does to the fleet, and fails unless the plan passes.
# The label `allow-removals` on the pull request accepts its uninstalls and deletions.
# Save it as .github/workflows/plan.yml.
name: Plan

on:
  pull_request:
    types: [opened, synchronize, reopened, labeled, unlabeled]

permissions:
  contents: read
  pull-requests: write

concurrency:
  group: plan-${{ github.event.pull_request.number }}
  cancel-in-progress: true

env:
  # The folder of your Sveltos manifests, and the file or folder that lists your clusters.
  # An edit of either is planned.
  MANIFESTS: sveltos
  FLEET: clusters.yaml

jobs:
  plan:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      # This is the pull request merged into its base branch, so HEAD^ is the state before it.
      - uses: actions/checkout@v5
        with:
          fetch-depth: 2
          persist-credentials: false

      # Set the repository variables FLEET_TWIN_GIT, a Git URL of fleet-twin, and FLEET_TWIN_REV, a commit of it.
      - id: cache
        uses: actions/cache@v4
        with:
          path: ~/.cargo/bin/fleet-twin
          key: fleet-twin-${{ runner.os }}-${{ vars.FLEET_TWIN_REV }}
      - name: Install fleet-twin
        if: steps.cache.outputs.cache-hit != 'true'
        env:
          URL: ${{ vars.FLEET_TWIN_GIT }}
          REV: ${{ vars.FLEET_TWIN_REV }}
        run: |
          rustup toolchain install 1.95 --profile minimal
          cargo +1.95 install --locked --git "$URL" --rev "$REV" fleet-twin

      # plan renders charts with helm, and keeps the downloads in its cache.
      - uses: azure/setup-helm@v4
      - uses: actions/cache@v4
        with:
          path: ~/.cache/fleet-twin
          key: fleet-twin-charts-${{ github.sha }}
          restore-keys: fleet-twin-charts-

      - id: plan
        name: Plan
        env:
          ALLOW: ${{ contains(github.event.pull_request.labels.*.name, 'allow-removals') }}
        run: |
          # Add --prune-last if Flux applies the manifests, and --strict to fail on warnings too.
          flags=(--base HEAD^ --after "$MANIFESTS" --fleet "$FLEET" --format markdown)
          if [ "$ALLOW" = true ]; then flags+=(--allow all); fi
          status=0
          fleet-twin plan "${flags[@]}" >"$RUNNER_TEMP/plan.md" || status=$?
          if [ ! -s "$RUNNER_TEMP/plan.md" ]; then
            echo "**fleet-twin could not make a plan.** The job's log says why." >"$RUNNER_TEMP/plan.md"
          fi
          cat "$RUNNER_TEMP/plan.md" >>"$GITHUB_STEP_SUMMARY"
          echo "status=$status" >>"$GITHUB_OUTPUT"

      # A pull request from a fork may not write comments. Its plan is in the job's summary.
      - name: Comment
        if: github.event.pull_request.head.repo.full_name == github.repository
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: gh pr comment "$NUMBER" --body-file "$RUNNER_TEMP/plan.md" --edit-last --create-if-none

      - name: Fail unless the plan passed
        env:
          STATUS: ${{ steps.plan.outputs.status }}
        run: exit "$STATUS"
