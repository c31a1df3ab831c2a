"""What a run has to compute, and in which jobs."""
