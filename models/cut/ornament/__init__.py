"""From feature maps to an ornamented paper mask: layout, saliency, binarization, motif placement and frames.

Lengths are in design units unless a name says otherwise. `line_width` is the width of paper between two cuts, and a
`_lines` suffix means multiples of it. A paper mask has `FINE_PIXELS_PER_UNIT`.
"""
