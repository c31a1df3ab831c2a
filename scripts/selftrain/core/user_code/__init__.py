"""A user's `module:name`: finding it, keying it, and recording what it reads while it runs."""
