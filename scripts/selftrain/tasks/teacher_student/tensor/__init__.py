"""Tensor initialization: estimate the teacher from the moments of labeled rows."""
