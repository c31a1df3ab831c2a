"""Self-training of a one-hidden-layer student on data from a known teacher."""
