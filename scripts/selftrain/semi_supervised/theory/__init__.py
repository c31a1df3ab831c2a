"""The pseudo-label paper's formulas."""
