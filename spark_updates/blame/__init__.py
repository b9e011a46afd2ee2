"""Hypotheses, observations, one posterior and one decision. No sentences and no I/O; docs/method.md explains it."""
