"""Users' files in, as a `Dataset` with its `Schema`; cubes and tables in and out."""
