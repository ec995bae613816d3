"""An image in its file's own color space and bit depth, so that inpainting changes only the hole."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from models.errors import UserError
from models.io.color_conversion import ColorConverter, render_view, split_into_strips
from models.io.png import encode_png, find_png_obstacle, has_hdr_transfer, is_png_conversion_required
from models.io.raster import UINT16_MAX, Raster
from models.io.tiff import encode_tiff
from models.pictures import Picture

LOSSLESS_SUFFIXES = (".png", ".tif", ".tiff")


@dataclass(frozen=True)
class NativeImage:
    """The first page of `source`, which a repair replaces, and its other pages, which are written unchanged."""

    converter: ColorConverter
    source: Picture

    @classmethod
    def create_from_picture(cls, picture: Picture, hole: np.ndarray) -> Self:
        """The samples inside the boolean mask `hole` have no effect on the value range of `colors`."""
        raster = picture.raster
        if raster.palette is not None and not (raster.palette[:, 3] == UINT16_MAX).any():
            raster = raster.expand_palette()  # no entry could make the hole opaque
        return cls(ColorConverter.from_raster(raster, hole), picture)

    @property
    def raster(self) -> Raster:
        return self.converter.raster

    @property
    def pages(self) -> list[Raster]:
        return [self.raster, *self.source.further_pages]

    def get_colors(self) -> np.ndarray:
        """Return float32 RGB in [0, 1], of shape (height, width, 3), in the color space of `ColorConverter`."""
        height, width = self.raster.samples.shape[:2]
        colors = np.concatenate([self.converter.decode_colors(strip) for strip in split_into_strips(self.raster)])
        return np.broadcast_to(colors.reshape(height, width, -1), (height, width, 3))

    def fill_hole(self, hole: np.ndarray, colors: np.ndarray) -> Self:
        """Return a copy in which the pixels of `hole` are opaque and have `colors`, of shape (hole pixels, 3)."""
        raster = self.raster
        samples = raster.samples.copy()
        if raster.palette is None:
            samples[hole, : raster.color_model.channel_count] = self.converter.encode_colors(colors)
        else:
            samples[hole, 0] = _find_nearest_entries(raster.palette, np.unique(samples[~hole, 0]), colors)
        if raster.alpha_index is not None:
            samples[hole, raster.alpha_index] = self.converter.opaque
        raster = replace(raster, samples=samples)
        _quantize_to_significant_bits(raster, hole)
        return replace(self, converter=replace(self.converter, raster=raster))

    @property
    def suffix(self) -> str:
        """The default output format: PNG if it holds the samples without conversion."""
        return ".tif" if find_png_obstacle(self.pages) or is_png_conversion_required(self.raster) else ".png"

    def to_bytes(self, suffix: str) -> bytes:
        """Encode all pages with their color description and resolution, and no other metadata."""
        validate_output_suffix(self.source, suffix)
        return encode_png(self.pages) if suffix == ".png" else encode_tiff(self.pages)

    def describe_pages(self) -> str:
        """Return a clause for the job summary, which is empty for a file of one page."""
        return (
            f"; page or frame 1 of {len(self.pages)} repaired, the others copied" if self.source.further_pages else ""
        )

    def to_picture(self) -> Picture:
        """Return the picture that saving and reading this image would give."""
        return replace(self.source, view=render_view(self.raster), native=self.raster)


def validate_output_suffix(picture: Picture, suffix: str) -> None:
    """Raise UserError if the file format of `suffix` can't hold the pages and samples of `picture`."""
    obstacle = find_png_obstacle([picture.raster, *picture.further_pages])
    if suffix == ".png" and obstacle:
        raise UserError(f"{picture.name}: PNG can't hold its {obstacle}, so name the result .tif")
    if suffix != ".png" and has_hdr_transfer(picture.raster) and not obstacle:
        raise UserError(f"{picture.name}: TIFF can't hold its HDR transfer function, so name the result .png")


def _find_nearest_entries(palette: np.ndarray, used_indices: np.ndarray, colors: np.ndarray) -> np.ndarray:
    """Return the index of the nearest opaque entry for each color, among `used_indices` if one of those is opaque."""
    from scipy.spatial import KDTree  # SciPy is slow to import, and only palette images need it.

    opaque_indices = np.flatnonzero(palette[:, 3] == UINT16_MAX)
    candidates = np.intersect1d(opaque_indices, used_indices)
    if not len(candidates):
        candidates = opaque_indices
    return candidates[KDTree(palette[candidates, :3] / UINT16_MAX).query(colors)[1]]


def _quantize_to_significant_bits(raster: Raster, hole: np.ndarray) -> None:
    """Round the color samples of `hole` in place to the precision that the PNG's sBIT chunk declares."""
    significant_bits = raster.png_color_chunks.get(b"sBIT", b"")
    if raster.palette is not None or raster.max_value is None:
        return
    for channel, bit_count in enumerate(significant_bits[: raster.color_model.channel_count]):
        if 0 < bit_count < raster.max_value.bit_length():
            step = raster.max_value / (2**bit_count - 1)
            raster.samples[hole, channel] = np.rint(np.rint(raster.samples[hole, channel] / step) * step)
