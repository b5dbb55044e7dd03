"""The explorer: a local site over a study. docs/explorer.md describes it."""
