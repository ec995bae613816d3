"""Placement of an image on a product's print area, and export as a print-ready PNG file."""

from itertools import product

from PIL import Image, ImageCms

from models.pictures import Picture
from models.products.options import COLORS, DPI, SIZES_MM, ProductOptions
from models.results import MM_PER_INCH, encode_png

TOP_MARGIN_FRACTIONS = {"poster": 0.46, "t-shirt": 0.2, "phone-case": 0.66}
"""Of the unused height. The design is above the middle on a shirt, and below the camera on a phone."""
REPEAT_SCALE = 0.5
"""The size of a repeated design relative to a single one."""


def render_print_layout(picture: Picture, options: ProductOptions, dpi: float = DPI) -> Image.Image:
    """Render the print area: RGB on the product's color, or for a T-shirt RGBA, transparent where the cloth shows."""
    width, height = (round(length_mm * dpi / MM_PER_INCH) for length_mm in SIZES_MM[options.product])
    canvas = Image.new("RGBA", (width, height))
    scale = dpi / compute_effective_dpi(picture, options)
    if options.placing == "cover":
        canvas.paste(_resize_to_cover(picture.view, canvas.size, scale))
    else:
        _paste_design(canvas, picture.view, scale, options)
    if options.product == "t-shirt":
        return canvas
    return Image.alpha_composite(Image.new("RGBA", canvas.size, COLORS[options.colour]), canvas).convert("RGB")


def compute_effective_dpi(picture: Picture, options: ProductOptions) -> float:
    """Return the number of source pixels per printed inch."""
    lengths = zip(picture.view.size, SIZES_MM[options.product], strict=True)
    dpi_by_axis = [length_px * MM_PER_INCH / length_mm for length_px, length_mm in lengths]
    if options.placing == "cover":
        return min(dpi_by_axis)
    return max(dpi_by_axis) / (options.scale * (REPEAT_SCALE if options.placing == "repeat" else 1))


def encode_print_file(picture: Picture, options: ProductOptions) -> bytes:
    """Return the print area as a PNG file at `DPI`, with an sRGB profile."""
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    return encode_png(render_print_layout(picture, options), icc_profile=profile, dpi=(DPI, DPI), compress_level=1)


def _resize_to_cover(image: Image.Image, size: tuple[int, int], scale: float) -> Image.Image:
    """Scale `image`, and crop its center to `size`."""
    left = max(0, image.width - size[0] / scale) / 2
    top = max(0, image.height - size[1] / scale) / 2
    return image.resize(size, Image.Resampling.LANCZOS, (left, top, image.width - left, image.height - top))


def _paste_design(canvas: Image.Image, image: Image.Image, scale: float, options: ProductOptions) -> None:
    """Paste the scaled `image` once, or tile `canvas` with it from that position."""
    width, height = (max(1, round(length * scale)) for length in image.size)
    design = image.resize((width, height), Image.Resampling.LANCZOS, reducing_gap=3)
    left = (canvas.width - width) // 2
    top = round((canvas.height - height) * TOP_MARGIN_FRACTIONS[options.product])
    if options.placing != "repeat":
        canvas.paste(design, (left, top))
        return
    lefts = range(left % width - width, canvas.width, width)
    tops = range(top % height - height, canvas.height, height)
    for corner in product(lefts, tops):
        canvas.paste(design, corner)
