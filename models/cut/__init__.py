"""Paper-cut generation: from an image to one connected, cuttable polygon. `pipeline.py` is the entry point."""
