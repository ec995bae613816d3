"""The studio's tabs, one module each. Modules that need PyTorch or OpenCV are imported on first use."""
