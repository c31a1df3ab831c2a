"""A run's hold on the results folder, and its jobs."""
