"""The figures that a config asks for by name."""
