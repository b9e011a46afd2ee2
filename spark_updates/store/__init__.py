"""Saved runs and history, in SQLite. docs/measuring.md describes the format."""
