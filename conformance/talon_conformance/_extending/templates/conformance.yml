name: Conformance
on: [push, pull_request]
permissions:
  contents: read
jobs:
  conformance:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
      - id: judge
        uses: OWNER/talon-conformance@main
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: conformance
          path: ${{ steps.judge.outputs.reports }}
