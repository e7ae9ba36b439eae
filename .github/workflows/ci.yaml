name: ci

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

env:
  # Matches rust-version in Cargo.toml, so that new clippy lints do not fail unrelated changes.
  RUSTUP_TOOLCHAIN: "1.100"
  # The only browser on the runner that Ubuntu permits to create its sandbox.
  CHROMIUM: google-chrome

jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt
      - uses: actions/setup-go@v7
        with:
          go-version-file: go/upstream/go.mod
          cache-dependency-path: go/*/go.sum
      - uses: actions/setup-python@v7
        with:
          python-version: "3.15"
      - uses: actions/setup-node@v7
        with:
          node-version: 26
      - run: .ci/run
