"""SVG output: path data from polygon rings, and the document around it."""

from collections.abc import Iterable

import numpy as np

from models.results import SOFTWARE_NAME


def format_path_data(rings: Iterable[np.ndarray], decimals: int) -> str:
    """Return a path's `d` attribute, with one closed subpath for each (N, 2) ring of x and y."""
    return " ".join(
        "M" + " L".join(f"{x:.{decimals}f},{y:.{decimals}f}" for x, y in ring.tolist()) + " Z" for ring in rings
    )


def encode_svg(root_attributes: str, elements: Iterable[str]) -> bytes:
    """Return a document with one element per line, and the comment that marks it as this program's output."""
    root = f'<svg xmlns="http://www.w3.org/2000/svg" {root_attributes}>'
    return "\n".join([root, f"<!-- {SOFTWARE_NAME} -->", *elements, "</svg>", ""]).encode()
