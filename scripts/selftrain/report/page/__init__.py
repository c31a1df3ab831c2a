"""report.html: one self-contained page about every published cube."""
