"""Dataset readers, augmentation and synthetic examples for each task."""
