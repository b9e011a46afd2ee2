"""Captures a machine's evidence in one redacted archive, before a reboot destroys it."""
