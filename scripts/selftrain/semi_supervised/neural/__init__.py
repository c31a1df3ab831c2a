"""The torch models: networks, their training and their export."""
