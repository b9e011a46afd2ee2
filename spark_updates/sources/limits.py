"""Bounds on input, set well above what real logs and results reach. docs/limits.md lists them."""

MIB = 1 << 20

UNPACKED_BYTES = 2048 * MIB
# Real logs compress by up to 45:1.
UNPACK_RATIO = 100
UNPACK_RATIO_APPLIES_FROM = 256 * MIB
# Formats that are not line by line are held in memory whole.
DOCUMENT_BYTES = 64 * MIB
LINE_BYTES = DOCUMENT_BYTES
NESTING = 200
ARCHIVE_MEMBERS = 100_000
FOLDER_FILES = 100_000
SERIES = 10_000
COMMAND_SECONDS = 20
