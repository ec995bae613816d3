"""The `seed` and `detail` options, which each derive a style from a preset or a reference's style."""

from dataclasses import dataclass, replace

import numpy as np

from models.cut.style.presets import CutStyle

DETAIL_LEVELS = (0, 0.5, 1)
LINE_WIDTH_FACTORS = (1.7, 1, 0.65)
DENSITY_OFFSETS = (-0.6, 0, 0.4)
MIN_TEXTURE_SUPPRESSIONS = (0.7, 0, 0)
"""The three are the values at `DETAIL_LEVELS`, and are interpolated linearly."""
DENSITY_JITTER = 0.2
MEDALLION_SCALE_JITTER = 0.12


@dataclass(frozen=True, kw_only=True)
class OrnamentScheme:
    """A way to fill a subject. The fields are those of `CutStyle`."""

    bands: tuple[str, ...]
    medallions: tuple[str, ...]
    """The candidates, of which a variation takes two."""
    medallion_scale: float = 1
    medallion_count_factor: float = 1
    has_transverse_bands: bool = False
    texture_suppression: float = 0.8


SCHEMES = (
    OrnamentScheme(bands=("scales", "willow"), medallions=("whorl",), medallion_count_factor=0),
    OrnamentScheme(
        bands=("leaves",), medallions=("blossom", "blossom", "coin"), medallion_scale=0.6, medallion_count_factor=6
    ),
    OrnamentScheme(
        bands=("sawtooth", "strands"),
        medallions=("whorl", "cloud"),
        medallion_count_factor=0.3,
        has_transverse_bands=True,
    ),
    OrnamentScheme(
        bands=("crescents",),
        medallions=("cloud", "cloud", "whorl", "chrysanthemum"),
        medallion_scale=0.85,
        medallion_count_factor=2,
    ),
)


def create_variation(style: CutStyle, seed: int) -> CutStyle:
    """Return `style` for seed 0, or else its color and line width with another ornament.

    Consecutive seeds cycle through `SCHEMES`, so that any four of them differ in kind and not only in placement.
    """
    if seed == 0:
        return style
    rng = np.random.default_rng(seed)
    scheme = SCHEMES[(seed - 1) % len(SCHEMES)]
    return replace(
        style,
        density=float(np.clip(style.density + rng.uniform(-DENSITY_JITTER, DENSITY_JITTER), 0, 1)),
        medallions=tuple(rng.permutation(scheme.medallions)[:2].tolist()),
        bands=scheme.bands,
        medallion_scale=scheme.medallion_scale * (1 + rng.uniform(-MEDALLION_SCALE_JITTER, MEDALLION_SCALE_JITTER)),
        medallion_count_factor=scheme.medallion_count_factor,
        uses_category_lattice=False,
        has_transverse_bands=scheme.has_transverse_bands,
        texture_suppression=scheme.texture_suppression,
    )


def apply_detail_level(style: CutStyle, detail: float) -> CutStyle:
    """Scale the lines and motifs of `style`, from bold at a `detail` of 0 to fine at 1. At 0.5 it is unchanged."""
    line_width_factor, density_offset, min_suppression = (
        float(np.interp(detail, DETAIL_LEVELS, values))
        for values in (LINE_WIDTH_FACTORS, DENSITY_OFFSETS, MIN_TEXTURE_SUPPRESSIONS)
    )
    return replace(
        style,
        line_width=style.line_width * line_width_factor,
        density=float(np.clip(style.density + density_offset, 0, 1)),
        texture_suppression=max(style.texture_suppression, min_suppression),
    )
