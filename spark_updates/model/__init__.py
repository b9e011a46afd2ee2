"""The records that every other part passes around. Imports nothing else of ours."""
