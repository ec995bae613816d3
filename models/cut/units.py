"""Length units and raster resolutions of the paper-cut pipeline.

Lengths are in design units. A design's longer side is `DESIGN_SIZE_UNITS`, whatever the image's resolution and the
finished width in millimeters. A raster has 1 pixel per unit (design resolution), 2 (plan) or 4 (fine).
"""

type NormalizedBox = tuple[float, float, float, float]
"""(left, top, right, bottom) of a design in its source image, as fractions of the image's width and height."""

DESIGN_SIZE_UNITS = 320
"""The longer side of a design. The generator's input has 1 pixel per unit."""

PLAN_PIXELS_PER_UNIT = 2
"""The resolution at which holes are binarized and ornaments are placed."""

FINE_PIXELS_PER_UNIT = 4
"""The resolution of the paper mask that is vectorized."""

RIM_WIDTH_UNITS = 3
"""The width of the band along the silhouette that the generator is trained to leave as paper."""
