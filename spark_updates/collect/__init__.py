"""Decides which sources count as evidence, and reads them."""
