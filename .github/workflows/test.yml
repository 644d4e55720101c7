name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, ubuntu-24.04-arm, macos-latest, windows-latest]
        python: ["3.11", "3.13"]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - if: runner.os == 'Linux'
        run: sudo bash ci/install_debian_packages.sh --peers
      # The wheels are built with clang-cl. The other job on Windows keeps Microsoft's compiler.
      - if: runner.os == 'Windows' && matrix.python == '3.13'
        shell: bash
        run: echo CC=clang-cl >> "$GITHUB_ENV"
      - run: python ci/run.py test -n auto
      - if: runner.os == 'Linux'
        run: python ci/run.py lint
