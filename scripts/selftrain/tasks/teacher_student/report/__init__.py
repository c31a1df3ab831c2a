"""The claims and figures of the `paper` study (Zhang et al., arXiv 2201.08514)."""
