"""Series, drops, suspects, the verdict and the next steps. docs/method.md explains the reasoning."""
