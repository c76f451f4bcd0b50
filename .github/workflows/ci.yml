name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-24.04
    # The tests take PostgreSQL, Chromium and Prometheus from Debian's packages, and .ci/run installs them as root.
    container: python:3.14-bookworm
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
          generate-run-shell: false
      - run: bash .ci/run

  image:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Start the Compose stack
        run: docker compose -f deploy/compose/compose.yaml up --build --detach envoy
      - name: Envoy and the sidecar refuse an unreadable request
        run: |
          curl --silent --retry 20 --retry-all-errors --retry-delay 1 --data '{' \
            http://127.0.0.1:8080/v1/chat/completions | grep unreadable_request
