"""`selftrain bounds`: the papers' formulas as a calculator."""

from selftrain.cli.bounds.commands import app

__all__ = ["app"]
