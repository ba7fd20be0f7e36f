# Tests Boustro on Linux, Windows and macOS, and makes a release archive for each.
name: Build

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  # The bundle is WebAssembly, so one serves all three archives.
  web-bundle:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
      - run: rustup update stable && rustup default stable
      - uses: Swatinem/rust-cache@v2
      - run: web/build
      - uses: actions/upload-artifact@v7
        with:
          name: web-bundle
          path: target/web-bundle
          if-no-files-found: error

  test-and-archive:
    needs: web-bundle
    strategy:
      fail-fast: false
      matrix:
        # A Linux program runs only where glibc is at least as new as where it was built.
        os: [ubuntu-24.04, windows-2025, macos-15]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v7
      - name: Install a software graphics driver
        if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install -y mesa-vulkan-drivers libvulkan1
      - run: rustup update stable && rustup default stable
      - uses: Swatinem/rust-cache@v2
      - run: cargo test --locked --release --no-fail-fast
      - uses: actions/download-artifact@v8
        with:
          name: web-bundle
          path: ${{ runner.temp }}/web-bundle
      - run: scripts/release-archive --bundle "$RUNNER_TEMP/web-bundle"
      - run: scripts/test-archive target/dist/*.tar.gz
      - uses: actions/upload-artifact@v7
        with:
          name: boustro-${{ matrix.os }}
          path: target/dist/*.tar.gz
          if-no-files-found: error

  test-without-the-window:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v7
      - run: rustup update stable && rustup default stable
      - uses: Swatinem/rust-cache@v2
      - run: cargo test --locked --release --no-default-features
