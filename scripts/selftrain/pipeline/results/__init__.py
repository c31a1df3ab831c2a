"""Cubes, figures and the report, and the manifests that vouch for them."""
