"""Estimates, their intervals and the verdicts that follow, computed from cubes."""
