"""The immutable store of computed units."""
