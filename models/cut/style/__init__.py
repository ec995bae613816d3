"""Paper-cut styles: the presets, and style extraction from a reference image."""
