"""The risk against its bounds, for any cube of the pseudo-label algorithms."""
