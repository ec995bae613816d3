"""Cut geometry: shape primitives, symmetry, smoothing, bridging, vectorization, neck detection and rasterization."""
