"""Subject selection: the foreground mask of the region to cut, and the subject's category."""
