"""Models for use without this package, and their use within it."""
