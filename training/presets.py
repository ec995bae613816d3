"""Generate the stylizer's presets from drawings in simulated materials: `python -m training.presets DRAWINGS`."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import click
import cv2
import numpy as np
from PIL import Image

from models.io.files import write_file_atomically
from models.pictures import read_picture
from models.segment import pipeline
from models.stylize.content_maps import ToneMapping, remove_texture
from models.stylize.options import PRESET_DIRECTORY
from models.stylize.preset_io import serialize_preset
from models.stylize.reference_encoding import encode_reference
from training import material_simulation

SWATCH_SIZE_PX = 448
DESIGN_SIZE_PX = 330
THUMBNAIL_BOX_PX = (90, 240, 260, 410)


@dataclass(frozen=True)
class SwatchSpec:
    simulate_material: Callable[[np.ndarray, np.random.Generator], np.ndarray]
    drawing_filename: str = "window.png"
    crop_box: tuple[float, float, float, float] = (0.08, 0.1, 0.92, 0.94)
    """Left, top, right and bottom, as fractions of the drawing's width."""


SWATCHES = {
    "wax-dye": SwatchSpec(material_simulation.simulate_wax_dye),
    "nitik": SwatchSpec(material_simulation.simulate_nitik, "lattice.jpg", crop_box=(0.0, 0.0, 0.62, 0.62)),
    "ikat": SwatchSpec(material_simulation.simulate_ikat),
    "blue-and-white": SwatchSpec(material_simulation.simulate_porcelain),
    "brushwork": SwatchSpec(material_simulation.simulate_brushwork),
    "pointillism": SwatchSpec(material_simulation.simulate_pointillism),
}


def render_swatch(spec: SwatchSpec, drawings_directory: Path) -> Image.Image:
    """Render a drawing in a material. The drawing's less common tone becomes the ink."""
    drawing = read_picture(drawings_directory / spec.drawing_filename).rgb
    box = tuple(np.multiply(spec.crop_box, drawing.width))
    pixels = np.asarray(drawing.resize((DESIGN_SIZE_PX, DESIGN_SIZE_PX), Image.Resampling.LANCZOS, box))
    tone = remove_texture(ToneMapping.fit_to_pixels(pixels)(pixels)).clip(0, 1)
    ink = 1 - tone if tone.mean() > 0.5 else tone
    colors = spec.simulate_material(_add_flat_regions(ink), np.random.default_rng(0))
    return Image.fromarray((255 * colors.clip(0, 1)).round().astype(np.uint8))


def _add_flat_regions(ink: np.ndarray) -> np.ndarray:
    """Add a background margin and an ellipse of ink, from which patch synthesis can copy long cracks and strokes."""
    margin = SWATCH_SIZE_PX - DESIGN_SIZE_PX
    center = (SWATCH_SIZE_PX - margin, margin // 2)
    semi_axes = (margin - 8, margin // 2 - 10)
    return cv2.ellipse(np.pad(ink, (margin, 0)), center, semi_axes, 0, 0, 360, color=1, thickness=cv2.FILLED)


@click.command()
@click.argument("drawings_directory", metavar="DRAWINGS", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(drawings_directory: Path) -> None:
    """Overwrite the bundled presets and their thumbnails."""
    segmenter = pipeline.load_pipeline(None)
    for name, spec in SWATCHES.items():
        swatch = render_swatch(spec, drawings_directory)
        preset = serialize_preset(encode_reference(swatch, segmenter))
        write_file_atomically(PRESET_DIRECTORY / f"{name}.safetensors", preset)
        swatch.crop(THUMBNAIL_BOX_PX).save(PRESET_DIRECTORY / f"{name}.jpg", quality=88)


if __name__ == "__main__":
    main()
