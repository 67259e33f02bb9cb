name: CI

on:
  push:
    branches: [main]
    tags: ['v*']
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
        with:
          # The install test clones this checkout.
          fetch-depth: 0
      - uses: actions/setup-node@v7
        with:
          node-version: 20
      - run: rustup update stable
      - uses: mamba-org/setup-micromamba@v3
      - run: bash .ci/run

  audit:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
      - run: npm audit --audit-level high
      - run: cargo install cargo-audit --locked && cargo audit

  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { target: x86_64-unknown-linux-gnu, os: ubuntu-24.04 }
          - { target: aarch64-unknown-linux-gnu, os: ubuntu-24.04-arm }
          - { target: x86_64-unknown-linux-musl, os: ubuntu-24.04 }
          - { target: aarch64-unknown-linux-musl, os: ubuntu-24.04-arm }
          - { target: x86_64-apple-darwin, os: macos-15-intel }
          - { target: aarch64-apple-darwin, os: macos-15 }
          - { target: x86_64-pc-windows-msvc, os: windows-2025 }
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    env:
      TARGET: ${{ matrix.target }}
      # The TLS library then uses the objects that it ships, and needs no assembler.
      AWS_LC_SYS_PREBUILT_NASM: 1
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-node@v7
        with:
          node-version: 22
      - run: rustup update stable && rustup target add "$TARGET"
      - if: runner.os == 'Linux'
        run: python3 -m venv "$RUNNER_TEMP/zig" && "$RUNNER_TEMP/zig/bin/pip" install cargo-zigbuild ziglang && echo "$RUNNER_TEMP/zig/bin" >> "$GITHUB_PATH"
      - run: npm ci --ignore-scripts
      - run: node scripts/release.mjs "$TARGET" && cp dist/*.node .
      - if: ${{ !endsWith(matrix.target, 'musl') }}
        run: npm run test:node
      - if: endsWith(matrix.target, 'musl')
        run: docker run --rm --init -v "$PWD:/repo" -w /repo node:22-alpine npm run test:node
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.target }}
          path: dist/*.node
          if-no-files-found: error

  publish:
    if: startsWith(github.ref, 'refs/tags/v')
    needs: [check, audit, build]
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      id-token: write
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-node@v7
        with:
          node-version: 24
      - uses: actions/download-artifact@v8
        with:
          path: dist
          merge-multiple: true
      - run: npm install --global 'npm@^11.15'
      - run: test "v$(node -p 'require("./package.json").version')" = "$GITHUB_REF_NAME"
      - run: npm ci --ignore-scripts && node scripts/release.mjs --pack dist
      # Only a package that exists can trust this workflow, so a first release is staged for a maintainer to approve.
      - name: Publish the platform packages, and then the one that depends on them
        env:
          STAGE_TOKEN: ${{ secrets.NPM_STAGE_TOKEN }}
        run: |
          publish=(npm publish)
          if [[ -n $STAGE_TOKEN ]]; then
            registry=$(npm config get registry)
            npm config set "${registry#https:}:_authToken" "$STAGE_TOKEN"
            publish=(npm stage publish)
          fi
          for tarball in ./dist/orizu-gepa-[a-z]*.tgz ./dist/orizu-gepa-[0-9]*.tgz; do
            "${publish[@]}" "$tarball" --provenance --access public
          done
