"""The segmentation networks, their baselines, and the boundary refiner."""
