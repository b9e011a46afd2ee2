"""Package events to updates to changes, and when each became active."""
