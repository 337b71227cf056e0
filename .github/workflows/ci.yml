name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: true

jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        command:
          - .ci/run
          - .ci/check wheel && .ci/check sources
          - .ci/check instruction_sets
          - .ci/check bounds
          - .ci/check sanitizers
          - .ci/check clang
          - sudo apt-get update && sudo apt-get install -y g++-aarch64-linux-gnu && .ci/check arm64
          - .ci/check asv
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - run: ${{ matrix.command }}

  platforms:
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04-arm, macos-15, windows-2025]
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - if: runner.os == 'Windows'
        run: echo "CC=clang-cl`nCXX=clang-cl" >> $env:GITHUB_ENV
      - run: python run.py test
