"""PyTorch building blocks that the tasks share: layers, backbones, checkpoints, devices and tensor conversion."""
