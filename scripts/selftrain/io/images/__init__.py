"""Picture files, and folders and tables of them."""
