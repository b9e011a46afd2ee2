"""Measures a running OpenAI-compatible server."""
