# For a results repository. Save it as .github/workflows/leaderboard.yml, set the two values under
# `env`, and choose "GitHub Actions" as the source of the repository's Pages.
name: leaderboard

on:
  pull_request:
  push:
    branches: [main]

env:
  SUITE: core
  ACEBENCH: acebench[scienceworld,gepa,mipro,mem0] @ git+https://github.com/OWNER/acebench@COMMIT

permissions: {}

jobs:
  # This job runs submitted code, in the sandbox. Still, it has no secret, no cache, and a token
  # that can only read.
  build:
    runs-on: ubuntu-latest
    timeout-minutes: 300
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 2
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - name: Keep only the entries that a pull request adds or changes
        if: github.event_name == 'pull_request'
        run: |
          mv entries all-entries
          git diff -z --name-only --diff-filter=d HEAD^ HEAD -- entries |
            xargs -0 -r git checkout HEAD --
          mkdir -p entries
      - name: Install acebench
        run: pip install "$ACEBENCH"
      - name: Admit and rank
        env:
          STRICT: ${{ github.event_name == 'pull_request' && '--strict' || '' }}
        run: acebench leaderboard entries --suite "$SUITE" --trust-code --out site $STRICT
      - uses: actions/upload-pages-artifact@v5
        if: github.event_name == 'push'
        with:
          path: site

  # This job may publish, and runs nothing of the repository's.
  publish:
    if: github.event_name == 'push'
    needs: build
    runs-on: ubuntu-latest
    concurrency: pages
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    steps:
      - id: deployment
        uses: actions/deploy-pages@v5
