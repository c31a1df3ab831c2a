"""Cubes, figures and the report, and the stamps that vouch for them."""
