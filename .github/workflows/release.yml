name: Release

# A tag publishes. A run started by hand only builds and tests the files.
on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  sdist:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - name: Make the README's links absolute, for PyPI
        shell: bash
        run: python .ci/absolute_links.py README.md "$GITHUB_REPOSITORY" "$GITHUB_SHA"
      - run: pip install build twine
      - run: python -m build --sdist
      - run: twine check --strict dist/*
      - name: Check that the tag names this version
        if: github.event_name == 'push'
        run: test -f "dist/lissom-${GITHUB_REF_NAME#v}.tar.gz"
      - uses: actions/upload-artifact@v7
        with:
          name: sdist
          path: dist/*.tar.gz

  wheels:
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15-intel, macos-15, windows-2025]
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - name: Make the README's links absolute, for PyPI
        shell: bash
        run: python .ci/absolute_links.py README.md "$GITHUB_REPOSITORY" "$GITHUB_SHA"
      - run: pip install cibuildwheel
      - run: cibuildwheel
      - uses: actions/upload-artifact@v7
        with:
          name: wheel-${{ matrix.os }}
          path: wheelhouse/*.whl

  publish:
    if: github.event_name == 'push'
    needs: [sdist, wheels]
    runs-on: ubuntu-24.04
    environment: pypi
    permissions:
      id-token: write # trusted publishing
    steps:
      - uses: actions/download-artifact@v8
        with:
          path: dist
          merge-multiple: true
      - uses: pypa/gh-action-pypi-publish@release/v1
