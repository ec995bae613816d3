"""One level of the image pyramid of a damaged image, with push-pull interpolation for its initial fill."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional

COARSE_FILL_WEIGHT = 0.15
"""The matching weight of a pixel that was filled at a coarser level. A known pixel has weight 1."""
MIN_RETAINED_VARIANCE_FRACTION = 0.4
"""A level is searched at half resolution if downsampling retains this fraction of its color variance."""
MAX_FLAT_VARIANCE = 1e-3
"""A level with less color variance has no detail to lose, and is always searched at half resolution."""
MAX_STATISTICS_PIXEL_COUNT = 2**18
"""The color statistics of a larger level are estimated from a sample of half this many pixels."""


@dataclass
class PyramidLevel:
    """A damaged image at one scale."""

    planes: Tensor
    """(4, height, width): RGB in [0, 1], then the mask of known pixels. The hole holds the current fill."""
    hole: Tensor
    """The boolean (height, width) mask of the pixels to fill."""
    fill_weight: float = 0
    """The matching weight of the current fill, from 0 (ignored) to 1 (equal to known pixels)."""

    @classmethod
    def create_from_colors(cls, colors: Tensor, known: Tensor, hole: Tensor) -> Self:
        """Create a level from (3, height, width) `colors`, which are set to zero outside the boolean mask `known`."""
        return cls(torch.cat([colors * known, known[None].float()]), hole)

    @property
    def shape(self) -> tuple[int, int]:
        """(height, width)."""
        return self.planes.shape[1], self.planes.shape[2]

    def downsample_by_two(self) -> PyramidLevel:
        """Return the next coarser level. Call this before `initialize_fill`, while unknown pixels are zero."""
        planes = _downsample_planes(self.planes)
        return PyramidLevel.create_from_colors(
            colors=planes[:3] / planes[3].clamp(min=0.25),
            known=planes[3] >= 0.5,
            hole=_downsample_planes(self.hole[None].float())[0] > 0,
        )

    def initialize_fill(self, coarser: PyramidLevel | None) -> None:
        """Fill the unknown pixels in place, by upsampling `coarser` or, if it is None, by push-pull interpolation."""
        if coarser is None:
            coarse_fill = _interpolate_push_pull(_downsample_planes(self.planes))
            self.fill_weight = 0
        else:
            coarse_fill = coarser.planes[:3]
            self.fill_weight = COARSE_FILL_WEIGHT
        for plane, coarse_plane in zip(self.planes[:3], coarse_fill, strict=True):
            plane += _upsample_planes(coarse_plane[None], self.shape)[0] * (1 - self.planes[3])

    @cached_property
    def search_stride(self) -> int:
        """The downsampling factor for search and alignment: 2, or 1 for a pattern that would vanish at half size."""
        retained_variance = _sample_known_colors(_downsample_planes(self.planes)).var(1, correction=0).sum()
        loses_detail = retained_variance < MIN_RETAINED_VARIANCE_FRACTION * self.variance
        return 1 if self.variance > MAX_FLAT_VARIANCE and loses_detail else 2

    @cached_property
    def search_planes(self) -> Tensor:
        """`planes`, downsampled by `search_stride`."""
        return _downsample_planes(self.planes) if self.search_stride == 2 else self.planes

    @cached_property
    def intensity_planes(self) -> Tensor:
        """(2, height, width): the first principal color component of `search_planes`, then its known fraction."""
        principal_axis = self.color_axes[:, -1]
        return torch.stack([torch.einsum("chw,c->hw", self.search_planes[:3], principal_axis), self.search_planes[3]])

    @cached_property
    def color_axes(self) -> Tensor:
        """The PCA axes of the known colors, as the columns of a (3, 3) matrix in ascending order of variance."""
        return torch.linalg.eigh(self._covariance).eigenvectors

    @cached_property
    def variance(self) -> float:
        """The variance of the known colors, summed over the channels. It is always positive."""
        return float(self._covariance.trace()) + 1e-4

    @cached_property
    def mean_color(self) -> Tensor:
        """The mean RGB of the known pixels."""
        return _sample_known_colors(self.planes).mean(1)

    @cached_property
    def _covariance(self) -> Tensor:
        return torch.cov(_sample_known_colors(self.planes), correction=0)


def _sample_known_colors(planes: Tensor) -> Tensor:
    """Return the (3, count) colors of the known pixels, or of a seeded sample of them if `planes` is large."""
    pixels = planes.flatten(1)
    if pixels.shape[1] > MAX_STATISTICS_PIXEL_COUNT:
        # A regular stride could alias with the pattern's period.
        generator = torch.Generator().manual_seed(0)
        pixels = pixels[:, torch.randint(pixels.shape[1], (MAX_STATISTICS_PIXEL_COUNT // 2,), generator=generator)]
    return pixels[:3, pixels[3] == pixels[3].max()]


def _downsample_planes(planes: Tensor) -> Tensor:
    return functional.avg_pool2d(planes, 2, ceil_mode=True)


def _upsample_planes(planes: Tensor, shape: tuple[int, ...]) -> Tensor:
    """Upsample by two, and crop to the (height, width) `shape`."""
    return functional.interpolate(planes[None], scale_factor=2, mode="bilinear")[0, :, : shape[0], : shape[1]]


def _interpolate_push_pull(premultiplied: Tensor) -> Tensor:
    """Return RGB at every pixel, from (4, height, width) planes of RGB times a weight, then that weight."""
    weight = premultiplied[3]
    colors = premultiplied[:3] / weight.clamp(min=1e-9)
    if weight.numel() == 1:
        return colors
    coarse_colors = _interpolate_push_pull(_downsample_planes(premultiplied))
    return torch.lerp(_upsample_planes(coarse_colors, weight.shape), colors, (4 * weight).clamp(max=1))
