"""Figures. Each is described as a `spec.Chart`, and `render` draws any chart with seaborn."""
