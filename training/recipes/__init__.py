"""Training recipes: the networks, optimizers, losses and validation of each trainable model."""
