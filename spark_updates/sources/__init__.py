"""Where bytes come from: paths, stdin, a machine's root and read-only commands."""
