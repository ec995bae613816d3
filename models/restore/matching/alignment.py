"""Non-rigid alignment of each match to its tile by Lucas-Kanade optical flow, and per-pixel softmax blending.

Hand-drawn repeats are offset by a few pixels, so their blend would show ghosting without the alignment.

`target` is a tile's own window, of shape (channels, tiles, 1, y, x). `source` holds the windows of its matches, of
shape (channels, tiles, matches, y, x). The last channel of both is the known fraction. `flow` has shape
(2, tiles, matches, cells, cells), and holds (x, y) displacements in pixels, in the target's coordinates.
"""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from models.restore.matching.fft_search import SEARCH_CONFIG
from models.restore.matching.pyramid import PyramidLevel
from models.restore.matching.tiles import (
    DIHEDRAL_TRANSFORMS,
    TILE_SIZE,
    WINDOW_SIZE,
    Matches,
    compute_gaussian_sum,
    compute_gaussian_weight,
    compute_window_offsets,
    compute_window_points,
    pool_windows,
    sample_planes,
    upsample_windows,
)

CANDIDATE_COUNT = 3
"""The number of individual matches that the network receives. Its weights depend on this."""


@dataclass(frozen=True)
class AlignmentConfig:
    """Parameters of the optical flow and the blend. Errors and costs are in units of the image's variance."""

    flow_cell_px: int = 8
    flow_sigma_px: float = 11
    """The Gaussian integration window of Lucas-Kanade."""
    flow_regularization: float = 0.02
    """The Tikhonov term on the diagonal of the structure tensor."""
    consensus_weights: tuple[float, ...] = (0, 0, 0.2)
    """One per flow iteration: the weight with which a match is aligned to the blend of all matches inside the hole."""
    consensus_temperature: float = 0.15
    error_cell_px: int = 4
    error_sigma_px: float = 9
    """The Gaussian window of a match's local error."""
    cost_prior_weight: float = 0.3
    """The weight of a match's global cost as the prior of its local error, per squared sigma of the error window."""
    global_cost_weight: float = 0.2
    """The weight with which the global cost is added to the local error before the softmax."""
    blend_temperature: float = 0.25
    """The softmax temperature, relative to the lowest error at each pixel."""
    max_exact_match_error: float = 0.004
    """A smaller error is no more than lossy compression leaves, so the match counts as exact."""


ALIGNMENT_CONFIG = AlignmentConfig()


class BlendedWindows(NamedTuple):
    """Each tensor has shape (channels, tiles, y, x)."""

    blend: Tensor
    """The weighted mean RGB of the aligned matches."""
    candidates: Tensor
    """The RGB of the `CANDIDATE_COUNT` matches of highest weight, each minus `blend`."""
    uncertainty: Tensor
    """The weighted local error of the matches, then their variance, both divided by the image's variance."""


def align_and_blend(level: PyramidLevel, matches: Matches, temperature: float) -> tuple[BlendedWindows, Matches]:
    """Warp each match onto its tile's window, and blend the matches with a softmax of `temperature`.

    Returns:
        The blended windows, and the matches with their aligned source points, in descending order of weight.
    """
    target = sample_planes(level.planes, compute_window_points(matches.tiles, 1))
    flow = _snap_exact_matches(level, matches, _estimate_optical_flow(level, matches), target)
    source = sample_planes(level.planes, _compute_source_points(matches, flow, 1), mode="bicubic")
    source[3].clamp_(0, 1)
    target[3] = torch.lerp(target[3], _compute_in_bounds_mask(level, matches, 1), level.fill_weight)

    weights, errors = _compute_blend_weights(level, source, target, matches.costs, stride=1, temperature=temperature)
    blend = (weights * source[:3]).sum(2)
    differences = (source[:3] - blend[:, :, None]) * source[3].square().square()
    variance = (weights * differences.square().sum(0)).sum(1) / level.variance

    margin = TILE_SIZE // 2
    ranking = weights[..., margin:-margin, margin:-margin].sum((2, 3)).argsort(descending=True)
    tile_indices = torch.arange(len(weights))[:, None]
    candidates = differences[:, tile_indices, ranking[:, :CANDIDATE_COUNT]].permute(2, 0, 1, 3, 4).flatten(0, 1)
    windows = BlendedWindows(blend=blend, candidates=candidates, uncertainty=torch.stack([errors, variance]))

    central_cells = slice(flow.shape[-1] // 2 - 1, flow.shape[-1] // 2 + 1)
    aligned_sources = _shift_sources(matches, flow[..., central_cells, central_cells].mean((3, 4)))
    return windows, matches._replace(sources=aligned_sources).select_columns(ranking)


def compute_match_costs(level: PyramidLevel, matches: Matches) -> Tensor:
    """Evaluate the cost function of `search_matches` directly, for matches of any origin. Returns (tiles, matches)."""
    stride = level.search_stride
    zero_flow = torch.zeros(2, *matches.costs.shape, 2, 2)
    source = sample_planes(level.search_planes, _compute_source_points(matches, zero_flow, stride), stride)
    target = sample_planes(level.search_planes, compute_window_points(matches.tiles, stride), stride)
    in_bounds = _compute_in_bounds_mask(level, matches, stride)

    distance = compute_window_offsets(stride).norm(dim=2)
    near = compute_gaussian_weight(distance, SEARCH_CONFIG.near_sigma_px)
    far = compute_gaussian_weight(distance, SEARCH_CONFIG.far_sigma_px)
    weight = (near + SEARCH_CONFIG.far_weight * far) * torch.lerp(target[3], in_bounds, level.fill_weight)
    hole_weight = compute_gaussian_weight(distance, SEARCH_CONFIG.hole_sigma_px) * (in_bounds - target[3])

    source_unknown = 1 - source[3]
    squared_error = (source[:3] - target[:3]).square().sum(0) / level.variance
    error = squared_error * source[3] + SEARCH_CONFIG.unknown_pixel_cost * source_unknown
    return _compute_weighted_mean(error, weight) + _compute_weighted_mean(source_unknown, hole_weight)


def _estimate_optical_flow(level: PyramidLevel, matches: Matches) -> Tensor:
    """Run iterative Lucas-Kanade on a grid of cells, with robust (Cauchy) weights."""
    config = ALIGNMENT_CONFIG
    stride = level.search_stride
    cell_count = WINDOW_SIZE // config.flow_cell_px
    sigma = config.flow_sigma_px / config.flow_cell_px
    regularization = config.flow_regularization * level.variance * sigma**2
    target = sample_planes(level.intensity_planes, compute_window_points(matches.tiles, stride), stride)
    in_bounds = _compute_in_bounds_mask(level, matches, stride)

    flow = torch.zeros(2, *matches.costs.shape, cell_count, cell_count)
    for consensus_weight in config.consensus_weights:
        source = sample_planes(level.intensity_planes, _compute_source_points(matches, flow, stride), stride)
        template = target[0]
        if consensus_weight:
            blend_weights, _ = _compute_blend_weights(
                level, source, target, matches.costs, stride=stride, temperature=config.consensus_temperature
            )
            consensus = (blend_weights * source[0]).sum(1, keepdim=True)
            template = torch.lerp(consensus, target[0], target[1])

        dy, dx = torch.gradient((source[0] + template) / 2, dim=(2, 3))
        residual = template - source[0]
        hole_weight = consensus_weight or level.fill_weight
        weight = source[1] ** 2 * (target[1] ** 2 + hole_weight * (in_bounds - target[1]))
        weight = weight / (1 + residual**2 / (2 * level.variance))

        # Solve each cell's 2 x 2 normal equations by Cramer's rule.
        terms = torch.stack([dx * dx, dx * dy, dy * dy, dx * residual, dy * residual]).mul_(weight)
        xx, xy, yy, xt, yt = compute_gaussian_sum(pool_windows(terms, config.flow_cell_px // stride), sigma)
        xx = xx + regularization
        yy = yy + regularization
        update = torch.stack([yy * xt - xy * yt, xx * yt - xy * xt]) / (xx * yy - xy * xy)
        flow = flow + stride * update.clamp(-1, 1)
    return flow


def _snap_exact_matches(level: PyramidLevel, matches: Matches, flow: Tensor, target: Tensor) -> Tensor:
    """Replace `flow` by an integer translation for each match that is exact under that translation.

    A printed or digital repeat has an integer offset, and subpixel warping would only blur it.
    """
    snapped_sources = _shift_sources(matches, flow.mean((3, 4))).floor() + 0.5  # Tile centers are half-integers.
    translation = torch.einsum(
        "tkij,tki->jtk", DIHEDRAL_TRANSFORMS[matches.transforms], snapped_sources - matches.sources
    )
    rigid_flow = translation[..., None, None].expand_as(flow)

    # The error is estimated from every third row and column.
    points = _compute_source_points(matches, rigid_flow, 1)[:, :, ::3, ::3]
    source = sample_planes(level.planes, points, mode="nearest")
    target = target[..., ::3, ::3]
    overlap = source[3] * (target[3] > 0.99)
    error_sum = ((source[:3] - target[:3]).square().sum(0) * overlap).sum((2, 3)) / level.variance
    is_exact = error_sum < ALIGNMENT_CONFIG.max_exact_match_error * overlap.sum((2, 3))
    return torch.where(is_exact[..., None, None], rigid_flow, flow)


def _compute_blend_weights(
    level: PyramidLevel, source: Tensor, target: Tensor, costs: Tensor, *, stride: int, temperature: float
) -> tuple[Tensor, Tensor]:
    """Weight the matches at each pixel by a softmax of their negative local errors.

    Returns:
        The (tiles, matches, y, x) weights, which sum to 1 over the matches, and the (tiles, y, x) weighted error.
    """
    config = ALIGNMENT_CONFIG
    sigma = config.error_sigma_px / config.error_cell_px
    window_size = WINDOW_SIZE // stride
    squared_error = (source[:-1] - target[:-1]).square().sum(0) / level.variance

    def sum_local_error(mask: Tensor) -> Tensor:
        """Return the Gaussian sums of the masked error and of `mask`, stacked, on the grid of error cells."""
        cells = pool_windows(torch.stack([squared_error * mask, mask]), config.error_cell_px // stride)
        return compute_gaussian_sum(cells, sigma)

    overlap = source[-1] * target[-1]
    error_sum, overlap_sum = sum_local_error(overlap)
    # Far from any known pixel, the prior dominates, so the match's global cost decides.
    global_cost = costs[..., None, None]
    prior_weight = config.cost_prior_weight * sigma**2
    local_error = (error_sum + prior_weight * global_cost) / (overlap_sum + prior_weight)
    local_cost = local_error + config.global_cost_weight * global_cost
    logits = -local_cost / (local_cost.amin(1, keepdim=True) + 0.01) / temperature
    cell_weights = logits.log_softmax(1).clamp(min=-12).exp()
    weights = upsample_windows(cell_weights, window_size) * (source[-1].square().square() + 1e-7)

    if 0 < level.fill_weight < 0.5:
        # A coarser level's fill helps to rank the matches, but is excluded from the reported error.
        error_sum, overlap_sum = sum_local_error(overlap * (target[-1] > 0.5))
    # The global cost also penalizes unknown source pixels, which says nothing about the error of the known ones.
    mean_error = (error_sum.sum((2, 3), keepdim=True) + global_cost) / (overlap_sum.sum((2, 3), keepdim=True) + 1)
    errors = (cell_weights * (error_sum + prior_weight * mean_error) / (overlap_sum + prior_weight)).sum(1)
    return weights / weights.sum(1, keepdim=True), upsample_windows(errors, window_size)


def _shift_sources(matches: Matches, displacement: Tensor) -> Tensor:
    """Return the source points moved by a (2, tiles, matches) `displacement` in the target's coordinates."""
    return matches.sources + torch.einsum("tkij,jtk->tki", DIHEDRAL_TRANSFORMS[matches.transforms], displacement)


def _compute_source_points(matches: Matches, flow: Tensor, stride: int) -> Tensor:
    """Return the (tiles, matches, y, x, 2) sample points of each match's window, warped by `flow`."""
    offsets = compute_window_offsets(stride).permute(2, 0, 1)[:, None, None]
    x, y = upsample_windows(flow, WINDOW_SIZE // stride) + offsets
    matrices = DIHEDRAL_TRANSFORMS[matches.transforms][..., None, None]
    sources = matches.sources[..., None, None]
    coordinates = [sources[:, :, axis] + matrices[:, :, axis, 0] * x + matrices[:, :, axis, 1] * y for axis in (0, 1)]
    return torch.stack(coordinates, dim=-1)


def _compute_in_bounds_mask(level: PyramidLevel, matches: Matches, stride: int) -> Tensor:
    """Return a (tiles, 1, y, x) float mask of the target window's samples that are inside the image."""
    points = compute_window_points(matches.tiles, stride)
    height, width = level.shape
    return ((points > -0.5) & (points < torch.tensor([width, height]) - 0.5)).all(-1).float()


def _compute_weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum((2, 3)) / (weights.sum((2, 3)) + 1e-9)
