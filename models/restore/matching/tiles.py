"""The tile grid over a hole, window sampling, and overlap-add blending.

A window is centered on a tile and is twice its size. Points are (x, y) in pixels, with integers at pixel centers.
"""

from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

TILE_SIZE = 32
WINDOW_SIZE = 2 * TILE_SIZE
DIHEDRAL_TRANSFORMS = torch.tensor(
    [[[a, 0], [0, b]] for a in (1, -1) for b in (1, -1)] + [[[0, a], [b, 0]] for a in (1, -1) for b in (1, -1)]
).float()
"""The (8, 2, 2) matrices of the flips and 90-degree rotations."""


class Matches(NamedTuple):
    """For each tile, the source positions whose neighborhoods resemble the tile's."""

    tiles: Tensor
    """(tiles, 2): the column and row in the tile grid."""
    transforms: Tensor
    """(tiles, matches): indices into `DIHEDRAL_TRANSFORMS`."""
    sources: Tensor
    """(tiles, matches, 2): the source point that corresponds to the tile's center."""
    costs: Tensor
    """(tiles, matches): the mean squared difference, divided by the image's variance."""

    def select_rows(self, rows: Tensor) -> Matches:
        """Return the matches of the tiles in `rows`, a boolean mask or a tensor of indices."""
        return Matches(*(tensor[rows] for tensor in self))

    def select_columns(self, columns: Tensor) -> Matches:
        """Return each tile's matches at the (tiles, count) indices `columns`."""
        rows = torch.arange(len(columns))[:, None]
        return Matches(
            tiles=self.tiles,
            transforms=self.transforms[rows, columns],
            sources=self.sources[rows, columns],
            costs=self.costs[rows, columns],
        )


def concatenate_matches(parts: list[Matches]) -> Matches:
    """Concatenate matches along the tile axis."""
    return Matches(*map(torch.cat, zip(*parts, strict=True)))


def find_damaged_tiles(hole: Tensor) -> Tensor:
    """Return the (column, row) of each tile that overlaps the boolean (height, width) mask `hole`."""
    return functional.max_pool2d(hole[None].float(), TILE_SIZE, ceil_mode=True)[0].nonzero().flip(1)


def compute_tile_centers(tiles: Tensor) -> Tensor:
    """Convert (column, row) tile indices to the (x, y) of their centers."""
    return (tiles + 0.5) * TILE_SIZE - 0.5


@cache
def compute_window_offsets(stride: int) -> Tensor:
    """Return the (y, x, 2) offsets from a window's center to its samples, which are `stride` pixels apart."""
    offsets = (torch.arange(WINDOW_SIZE // stride) + 0.5) * stride - WINDOW_SIZE / 2
    return torch.stack(torch.meshgrid(offsets, offsets, indexing="xy"), dim=-1)


def compute_window_points(tiles: Tensor, stride: int) -> Tensor:
    """Return the (tiles, 1, y, x, 2) sample points of each tile's window. Axis 1 broadcasts over matches."""
    return compute_tile_centers(tiles)[:, None, None, None] + compute_window_offsets(stride)


def sample_planes(planes: Tensor, points: Tensor, stride: int = 1, mode: str = "bilinear") -> Tensor:
    """Interpolate an image at arbitrary points, with zero padding.

    Args:
        planes: (channels, height, width), downsampled by `stride`.
        points: (..., 2), in pixels before the downsampling.
        mode: An interpolation mode of `grid_sample`.

    Returns:
        (channels, ...).
    """
    grid = (points + 0.5) * (2 / stride / torch.tensor(planes.shape[:0:-1])) - 1
    values = functional.grid_sample(planes[None], grid.reshape(1, -1, grid.shape[-2], 2), mode, align_corners=False)
    return values.reshape(len(planes), *points.shape[:-1])


def blend_windows(windows: Tensor, tiles: Tensor, shape: tuple[int, int], exponent: int = 1) -> Tensor:
    """Blend overlapping windows into one image, by overlap-add with a Hann taper.

    Args:
        windows: (channels, tiles, y, x).
        tiles: The (column, row) of each window's tile.
        shape: The output's (height, width).
        exponent: The power of the taper. A larger one gives narrower transitions between windows.

    Returns:
        (channels, height, width), which is zero outside all windows.
    """
    height, width = shape
    taper = torch.cos(compute_window_offsets(1)[0, :, 0] / WINDOW_SIZE * torch.pi) ** (2 * exponent)
    taper = taper[:, None] * taper + 1e-9
    # The last channel accumulates the weights.
    total = torch.zeros(len(windows) + 1, height + WINDOW_SIZE + TILE_SIZE, width + WINDOW_SIZE + TILE_SIZE)
    weighted = torch.cat([windows * taper, taper.expand(1, *windows.shape[1:])])
    for index, (left, top) in enumerate((tiles * TILE_SIZE).tolist()):
        total[:, top : top + WINDOW_SIZE, left : left + WINDOW_SIZE] += weighted[:, index]
    margin = TILE_SIZE // 2
    total = total[:, margin : margin + height, margin : margin + width]
    return total[:-1] / total[-1].clamp(min=1e-12)


def compute_gaussian_weight(distance: Tensor, sigma: float) -> Tensor:
    """Evaluate a Gaussian of peak 1. Its tail is clamped, because arithmetic on subnormal numbers is very slow."""
    return torch.exp((distance / sigma).square().clamp(max=40) / -2)


def compute_gaussian_sum(windows: Tensor, sigma: float) -> Tensor:
    """Convolve the last two axes with an unnormalized Gaussian. Matrix products make this fast for small windows."""
    height, width = windows.shape[-2:]
    return _create_gaussian_matrix(height, sigma) @ windows @ _create_gaussian_matrix(width, sigma)


def upsample_windows(windows: Tensor, size: int) -> Tensor:
    """Resize the last two axes, which must be equal, to `size` by bilinear interpolation."""
    interpolation = _create_interpolation_matrix(windows.shape[-1], size)
    return interpolation.T @ windows @ interpolation


def pool_windows(windows: Tensor, cell_size: int) -> Tensor:
    """Average the last two axes, which must be equal, over square cells of `cell_size` samples."""
    pooling = torch.eye(windows.shape[-1] // cell_size).repeat_interleave(cell_size, 0) / cell_size
    return pooling.T @ (windows @ pooling)


@cache
def _create_gaussian_matrix(size: int, sigma: float) -> Tensor:
    positions = torch.arange(size).float()
    return compute_gaussian_weight(positions[:, None] - positions, sigma)


@cache
def _create_interpolation_matrix(input_size: int, output_size: int) -> Tensor:
    return functional.interpolate(torch.eye(input_size)[None], output_size, mode="linear")[0]
