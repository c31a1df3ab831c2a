"""The papers' formulas, as pure functions."""
