"""The repeat search: masked template matching by FFT cross-correlation.

The neighborhood of each damaged tile is compared with every shift of the eight flips and rotations of a search region.
The cost is a weighted sum of squared differences (SSD), expanded into correlations.
"""

from dataclasses import dataclass

import torch
from scipy.fft import next_fast_len
from torch import Tensor
from torch.nn import functional

from models.imaging.morphology import Box
from models.restore.matching.pyramid import PyramidLevel
from models.restore.matching.tiles import (
    DIHEDRAL_TRANSFORMS,
    TILE_SIZE,
    Matches,
    compute_gaussian_weight,
    compute_tile_centers,
)


@dataclass(frozen=True)
class FftSearchConfig:
    """Parameters of the search and its cost. A sample is one pixel of `PyramidLevel.search_planes`."""

    match_count: int = 10
    """Per tile."""
    near_sigma_px: float = 14
    """The narrow Gaussian of the neighborhood weight, which determines the alignment."""
    far_sigma_px: float = 28
    """The wide Gaussian of the neighborhood weight, which selects the correct motif."""
    far_weight: float = 0.2
    hole_sigma_px: float = TILE_SIZE / 1.5
    """The Gaussian weight of the hole's pixels, where each unknown source pixel costs one further variance."""
    unknown_pixel_cost: float = 0.6
    """The cost of an unknown source pixel, in units of the image's variance."""
    min_known_fraction: float = 0.7
    """A sample counts as known if more than this fraction of its pixels are."""
    padding_samples: int = 16
    """Added to the region's size, so that a match can extend past its edge."""
    suppression_cell_samples: int = 4
    """The cell size of the non-maximum suppression."""
    batch_size_tiles: int = 4
    """Small, so that a batch's correlations stay in the CPU cache."""


SEARCH_CONFIG = FftSearchConfig()


def search_matches(level: PyramidLevel, tiles: Tensor, box: Box) -> Matches:
    """Return the lowest-cost matches of each tile.

    Args:
        tiles: (tiles, 2) columns and rows.
        box: The search region's left, top, right and bottom, in pixels. All must be even.
    """
    stride = level.search_stride
    left, top, right, bottom = (edge // stride for edge in box)
    origin = torch.tensor([left, top])
    region = level.search_planes[:, top:bottom, left:right]
    fft_size = next_fast_len(max(region.shape[1:]) + SEARCH_CONFIG.padding_samples, real=True)

    known = (region[3] > SEARCH_CONFIG.min_known_fraction).float()
    colors = _pad_to_square(_project_colors(level, region[:3], known), fft_size)
    unknown = _pad_to_square(1 - known, fft_size)
    known = _pad_to_square(known, fft_size)
    energy = colors.square().sum(0)
    source_spectra = _compute_source_spectra(colors, energy, known)
    reliability = known + level.fill_weight * unknown
    centers = (compute_tile_centers(tiles) + 0.5) / stride - 0.5 - origin

    batch_results = []
    for batch_centers in centers.split(SEARCH_CONFIG.batch_size_tiles):
        near = _create_gaussian_windows(batch_centers, fft_size, SEARCH_CONFIG.near_sigma_px / stride)
        far = _create_gaussian_windows(batch_centers, fft_size, SEARCH_CONFIG.far_sigma_px / stride)
        weight = _normalize_weights((near + SEARCH_CONFIG.far_weight * far) * reliability)
        hole_window = _create_gaussian_windows(batch_centers, fft_size, SEARCH_CONFIG.hole_sigma_px / stride)
        hole_weight = _normalize_weights(hole_window * unknown)
        # SSD = -2 * query * source + source ** 2 + query ** 2. The last term is the same for every shift.
        queries = torch.cat([-2 * weight * colors, weight, hole_weight], dim=1)
        costs, transforms, shifts = _find_local_minima(_compute_cross_correlation(queries, source_spectra))
        batch_results.append((costs + (weight * energy).sum((2, 3)), transforms, shifts))
    costs, transforms, shifts = map(torch.cat, zip(*batch_results, strict=True))

    sources = torch.einsum("tkij,tkj->tki", DIHEDRAL_TRANSFORMS[transforms], centers[:, None] + shifts)
    margin = SEARCH_CONFIG.padding_samples / 2
    sources = (sources + margin) % fft_size - margin  # The correlation is circular.
    return Matches(
        tiles=tiles, transforms=transforms, sources=stride * (sources + origin + 0.5) - 0.5, costs=costs.clamp(min=0)
    )


def _project_colors(level: PyramidLevel, colors: Tensor, known: Tensor) -> Tensor:
    """Return the first two principal components of (3, height, width) `colors`, centered and standardized."""
    mean = (colors * (known + 1e-6)).sum((1, 2), keepdim=True) / (known + 1e-6).sum()
    return torch.einsum("chw,cd->dhw", colors - mean, level.color_axes[:, 1:]) / level.variance**0.5


def _pad_to_square(planes: Tensor, size: int) -> Tensor:
    return functional.pad(planes, (0, size - planes.shape[-1], 0, size - planes.shape[-2]))


def _compute_source_spectra(colors: Tensor, energy: Tensor, known: Tensor) -> Tensor:
    """Return the (transforms, channels, y, x) spectra of the source's colors, squared norm and unknown mask."""
    penalized_energy = energy * known + SEARCH_CONFIG.unknown_pixel_cost * (1 - known)
    source = torch.cat([colors * known, torch.stack([penalized_energy, 1 - known])])
    return torch.fft.rfft2(_apply_dihedral_transforms(source))


def _apply_dihedral_transforms(planes: Tensor) -> Tensor:
    """Stack `planes` sampled at the transformed coordinates, modulo their size, in `DIHEDRAL_TRANSFORMS` order."""

    def flip_axis(tensor: Tensor, axis: int, sign: int) -> Tensor:
        return tensor if sign > 0 else tensor.flip(axis).roll(1, axis)

    flips = [flip_axis(flip_axis(planes, 2, x_sign), 1, y_sign) for x_sign in (1, -1) for y_sign in (1, -1)]
    return torch.stack([*flips, *(flip.mT for flip in flips)])


def _create_gaussian_windows(centers: Tensor, size: int, sigma: float) -> Tensor:
    """Return a (tiles, 1, size, size) Gaussian around each (x, y) center."""
    x_weights, y_weights = compute_gaussian_weight(torch.arange(size) - centers.T[..., None], sigma)
    return y_weights[:, None, :, None] * x_weights[:, None, None]


def _normalize_weights(weights: Tensor) -> Tensor:
    return weights / (weights.sum((2, 3), keepdim=True) + 1e-12)


def _compute_cross_correlation(queries: Tensor, source_spectra: Tensor) -> Tensor:
    """Return the (tiles, transforms, y, x) circular correlation of `queries` and the source, summed over channels."""
    query_spectra = torch.fft.rfft2(queries).conj_physical()
    product = query_spectra[:, None, 0] * source_spectra[:, 0]
    for channel in range(1, source_spectra.shape[1]):
        product.addcmul_(query_spectra[:, None, channel], source_spectra[:, channel])
    return torch.fft.irfft2(product, queries.shape[-2:])


def _find_local_minima(costs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Select the lowest local minima of each tile by non-maximum suppression on a grid of cells.

    Args:
        costs: (tiles, transforms, y, x). It is negated in place.

    Returns:
        The (tiles, matches) costs and transform indices, and the (tiles, matches, 2) shifts as (x, y).
    """
    cell_size = SEARCH_CONFIG.suppression_cell_samples
    scores = costs.neg_()
    cell_costs = -functional.max_pool2d(scores, cell_size, ceil_mode=True)
    is_local_minimum = cell_costs == -functional.max_pool2d(-cell_costs, 3, 1, 1)
    # Other cells are penalized and not excluded, because a small region may have too few minima.
    penalized_costs = torch.where(is_local_minimum, cell_costs, cell_costs + 100)
    best_cells = penalized_costs.flatten(1).topk(SEARCH_CONFIG.match_count, largest=False).indices
    transforms, cell_rows, cell_columns = torch.unravel_index(best_cells, cell_costs.shape[1:])

    # Locate the minimum inside each selected cell.
    row_offsets, column_offsets = torch.cartesian_prod(torch.arange(cell_size), torch.arange(cell_size)).T
    max_index = scores.shape[-1] - 1
    rows = (cell_size * cell_rows[..., None] + row_offsets).clamp(max=max_index)
    columns = (cell_size * cell_columns[..., None] + column_offsets).clamp(max=max_index)
    tile_indices = torch.arange(len(scores))[:, None, None]
    best_scores, best_indices = scores[tile_indices, transforms[..., None], rows, columns].max(2, keepdim=True)
    shifts = torch.cat([columns.gather(2, best_indices), rows.gather(2, best_indices)], dim=2).float()
    return -best_scores[..., 0], transforms, shifts
