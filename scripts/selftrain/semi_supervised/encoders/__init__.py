"""Pretrained models that turn text and photos into vectors."""
