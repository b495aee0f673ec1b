# Plays 400,000 seeds of a scenario each night, in four jobs, and keeps the scenario of any failure.
# Save it as .github/workflows/explore.yml.
name: Explore

on:
  schedule:
    - cron: "0 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  explore:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        shard: [0, 1, 2, 3]
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      # Set the repository variables FLEET_TWIN_GIT, a Git URL of fleet-twin, and FLEET_TWIN_REV, a commit of it.
      - name: Install fleet-twin
        env:
          URL: ${{ vars.FLEET_TWIN_GIT }}
          REV: ${{ vars.FLEET_TWIN_REV }}
        run: |
          rustup toolchain install 1.95 --profile minimal
          cargo +1.95 install --locked --git "$URL" --rev "$REV" fleet-twin

      - run: fleet-twin explore scenario.yaml --faults --seeds 400000 --shard ${{ matrix.shard }}/4

      - if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: failure-${{ matrix.shard }}
          path: "*.failure.*"
