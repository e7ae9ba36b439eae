name: nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: nightly-${{ github.ref }}

env:
  RUSTUP_TOOLCHAIN: stable
  CHROMIUM: google-chrome
  # The Kubernetes version that the deployment system was validated against.
  KUBERNETES_VERSION: v1.34.3

jobs:
  sweeps:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        shard: [0, 1, 2, 3]
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: rustup toolchain install stable --profile minimal
      - run: nightly/run --out results --shard "$SHARD" sweeps
        env:
          SHARD: ${{ strategy.job-index }}/${{ strategy.job-total }}
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: shard-${{ matrix.shard }}
          path: results/shards
          overwrite: true
          retention-days: 7

  # Also runs after a shard fails, to report the violation or the missing shard.
  merge:
    needs: sweeps
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: rustup toolchain install stable --profile minimal
      - uses: actions/download-artifact@v8
        with:
          pattern: shard-*
          merge-multiple: true
          path: results/shards
      - run: nightly/run --out results merge
      - run: cat results/summary.md >> "$GITHUB_STEP_SUMMARY"
        if: ${{ !cancelled() }}
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: report-and-traces
          path: |
            results/sweeps
            results/junit.xml
          overwrite: true
          retention-days: 90

  stage:
    name: ${{ matrix.stage }}
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        stage: [engines, fuzz, live, bench]
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: rustup toolchain install stable --profile minimal
      - name: Install SPIN and cargo-fuzz
        if: matrix.stage == 'fuzz' || matrix.stage == 'bench'
        run: source .ci/tools
      - name: Install a control plane
        if: matrix.stage == 'live'
        run: |
          sudo apt-get update
          sudo apt-get install --yes etcd-server
          mkdir "$RUNNER_TEMP/bin"
          cd "$RUNNER_TEMP/bin"
          for program in kube-apiserver kube-controller-manager kube-scheduler kubectl; do
            url=https://dl.k8s.io/release/$KUBERNETES_VERSION/bin/linux/amd64/$program
            curl --fail --silent --show-error --location --remote-name "$url"
            echo "$(curl --fail --silent --show-error --location "$url.sha256")  $program" | sha256sum --check
            chmod +x "$program"
          done
          echo "$PWD" >> "$GITHUB_PATH"
      - run: nightly/run --out results "$STAGE"
        env:
          STAGE: ${{ matrix.stage }}
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: ${{ matrix.stage }}
          path: results
          if-no-files-found: ignore
          overwrite: true
          retention-days: 90

  reconcilers:
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@v7
        with:
          path: rollcheck
          persist-credentials: false
      - run: rustup toolchain install stable --profile minimal
      - run: cargo install --locked --path rollcheck
      - uses: actions/setup-go@v7
        with:
          go-version-file: rollcheck/go/go.mod
          cache: false
      - name: Search the nightly scenarios on the pinned release
        run: go test -C rollcheck/go/upstream -p=1 -timeout=0 -v -run ^TestNightly ./...
        env:
          ROLLCHECK_NIGHTLY: 'true'
      - name: Find Cluster API's newest release
        id: release
        if: ${{ !cancelled() }}
        run: echo "tag=$(gh release view --repo kubernetes-sigs/cluster-api --json tagName --jq .tagName)" >> "$GITHUB_OUTPUT"
        env:
          GH_TOKEN: ${{ github.token }}
      - uses: actions/checkout@v7
        if: ${{ !cancelled() }}
        with:
          repository: kubernetes-sigs/cluster-api
          ref: ${{ steps.release.outputs.tag }}
          path: cluster-api
          persist-credentials: false
      - name: Gate that release against itself with the documented glue
        if: ${{ !cancelled() }}
        working-directory: cluster-api
        run: |
          cp -r ../rollcheck/examples/cluster-api rollcheck
          go mod edit -replace rollcheck=../rollcheck/go -replace rollcheck/reconcilers=../rollcheck/go/reconcilers -replace rollcheck/capi=../rollcheck/go/capi
          go mod tidy
          ROLLCHECK_BASE=HEAD go test ./rollcheck -timeout=0 -v -run '^TestReconcilers$'
