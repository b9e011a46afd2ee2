"""Find the update behind a throughput drop on a Debian or Ubuntu GPU machine."""

__version__ = "0.1.0"
