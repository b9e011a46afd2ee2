"""One module per output format. Each escapes for its own format, and is imported only when asked for."""
