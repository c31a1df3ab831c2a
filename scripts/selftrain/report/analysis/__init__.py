"""Questions that any sweep with the right axes can answer."""
