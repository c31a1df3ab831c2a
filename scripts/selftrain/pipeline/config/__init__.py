"""From config files to validated experiments."""
