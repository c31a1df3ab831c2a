"""Summaries and figures, computed from cubes alone."""
