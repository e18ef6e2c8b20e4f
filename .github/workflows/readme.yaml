# Runs the README's commands against the real internet, on virtual machines from the distributions' own cloud images.
name: README on stock servers

on:
  workflow_dispatch:
  schedule:
    - cron: "17 3 * * 1"

permissions:
  contents: read

jobs:
  readme:
    name: ${{ matrix.system }} on ${{ matrix.arch }}
    runs-on: ${{ matrix.arch == 'arm64' && 'ubuntu-24.04-arm' || 'ubuntu-24.04' }}
    # The Arm runners have no KVM, so their machines are emulated.
    timeout-minutes: 300
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu, rocky]
        arch: [amd64, arm64]
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Install Rudderpost as the README says
        run: |
          version=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
          rustup toolchain install "$version" --profile minimal
          rustup default "$version"
          sudo apt-get update
          sudo apt-get install --yes build-essential pkg-config libssl-dev zlib1g-dev
          cargo install --locked --path cli
      - run: .github/workflows/readme.sh ${{ matrix.system }}
