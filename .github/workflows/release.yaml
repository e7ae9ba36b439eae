name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: stable

jobs:
  build:
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    # rollcheck is tested on Linux. The macOS binary is released only if it passes the checks below.
    continue-on-error: ${{ startsWith(matrix.runner, 'macos') }}
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15]
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: rustup toolchain install stable --profile minimal
      - name: Build
        # With --target, RUSTFLAGS does not apply to procedural macros, which cannot be linked
        # statically.
        run: |
          if [[ $RUNNER_OS == Linux ]]; then export RUSTFLAGS='-C target-feature=+crt-static'; fi
          target=$(rustc --print host-tuple)
          CARGO_PROFILE_RELEASE_STRIP=true cargo build --locked --release --target "$target"
          cp "target/$target/release/rollcheck" .
      - name: Check that the binary is statically linked
        if: runner.os == 'Linux'
        run: file rollcheck | grep -E 'static(ally|-pie) linked'
      - name: Check the version against the tag and run smoke tests
        run: |
          test "$(./rollcheck --version)" = "rollcheck ${GITHUB_REF_NAME#v}"
          ./rollcheck check
          ./rollcheck diff capi-ondelete 'cmd:./rollcheck plan capi-ondelete'
      - run: .ci/package rollcheck assets
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.runner }}
          path: assets
          retention-days: 7

  publish:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    env:
      GH_TOKEN: ${{ github.token }}
      GH_REPO: ${{ github.repository }}
    steps:
      - uses: actions/download-artifact@v8
        with:
          merge-multiple: true
          path: assets
      - run: gh release create "$GITHUB_REF_NAME" assets/* --verify-tag --generate-notes
      - name: Tag the Go modules with their directory prefixes
        run: |
          for module in go go/reconcilers go/capi; do
            gh api "repos/$GH_REPO/git/refs" -f ref="refs/tags/$module/$GITHUB_REF_NAME" -f sha="$GITHUB_SHA"
          done
