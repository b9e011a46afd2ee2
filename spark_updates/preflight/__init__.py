"""A pending update to findings, and how to hold back or undo a change."""
