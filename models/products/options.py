"""The print sizes, colors and options of product layouts."""

from dataclasses import dataclass

from models.options import Options, create_option

DPI = 300
SIZES_MM = {"poster": (297, 420), "t-shirt": (300, 400), "phone-case": (85, 165)}
"""The (width, height) of each print area: an A3 sheet, a shirt's front, and a case's back with a 3 mm bleed."""
COLORS = {
    "white": (255, 255, 255),
    "cream": (246, 238, 220),
    "indigo": (28, 42, 84),
    "black": (30, 28, 28),
    "red": (176, 26, 34),
}
"""The 8-bit sRGB color of the paper, cloth or case."""


@dataclass(frozen=True)
class ProductOptions(Options):
    product: str = create_option(
        "poster", label="Product", help="An A3 poster, a shirt's front or a phone's back.", choices=SIZES_MM
    )
    placing: str = create_option(
        "centre",
        label="Placing",
        help="Once in the middle, over all of it, or repeated.",
        choices=("centre", "cover", "repeat"),
    )
    colour: str = create_option("cream", label="Colour", help="Of the paper, the cloth or the case.", choices=COLORS)
    scale: float = create_option(
        0.85, label="Scale", help="A share of the largest size that fits.", limits=(0.2, 1), step=0.05
    )
