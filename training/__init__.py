"""Datasets, losses, the training loop, and one recipe for each trainable model."""
