"""The paper-cut generator: its input features, mixture encoder and style transfer decoder."""
