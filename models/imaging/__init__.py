"""Image processing on NumPy arrays, shared by all tasks: filters, morphology, contours, orientation and resampling."""
