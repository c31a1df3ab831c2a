"""The built-in tasks, and the one that wraps a user's own code."""
