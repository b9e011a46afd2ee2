"""The changelog entries between two versions, and which lines matter for GPU work."""
