"""The claims and figures of the `pseudo-label` study."""
