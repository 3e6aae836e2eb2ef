name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    container:
      # Debian packages MLIR 22, which .ci/run installs. Python 3.11 is the oldest that we support.
      image: python:3.11-bookworm
      options: --init # The tests of workers expect orphans to be reaped.
    env:
      # Set this variable to an index of PyTorch's CPU builds, to save gigabytes of CUDA libraries.
      PIP_EXTRA_INDEX_URL: ${{ vars.PIP_EXTRA_INDEX_URL }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: .ci/run
