"""Algorithm 1 three times: a readable reference, a fused CPU kernel and a fused GPU kernel."""
