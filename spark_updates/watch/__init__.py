"""The nightly measurement, and the hook that warns before apt acts."""
