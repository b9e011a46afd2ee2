"""Bytes or text to records: one module per format, listed in its folder's `FORMATS`."""
