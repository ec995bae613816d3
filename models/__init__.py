"""Image I/O, networks, the pipeline of each task, checkpoints and the registry of methods."""
