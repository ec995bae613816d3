"""Coarse-to-fine patch matching on an image pyramid, in blocks so that memory is bounded for any image size.

Its output is the restoration network's input, called hints: a (`HINT_CHANNEL_COUNT`, height, width) tensor with the
channels below, and last a mask of the unknown pixels. Without matches, the hints are only the fill and that mask.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from models.imaging.morphology import Box
from models.restore.matching.alignment import (
    ALIGNMENT_CONFIG,
    CANDIDATE_COUNT,
    BlendedWindows,
    align_and_blend,
    compute_match_costs,
)
from models.restore.matching.fft_search import SEARCH_CONFIG, search_matches
from models.restore.matching.pyramid import COARSE_FILL_WEIGHT, PyramidLevel
from models.restore.matching.tiles import (
    DIHEDRAL_TRANSFORMS,
    TILE_SIZE,
    Matches,
    blend_windows,
    compute_tile_centers,
    concatenate_matches,
    find_damaged_tiles,
)

FILL_CHANNELS = slice(0, 3)
"""The RGB image, with the blended matches in its hole."""
RESIDUAL_CHANNELS = slice(3, 6)
"""The known pixels minus the blend."""
CANDIDATE_CHANNELS = slice(6, 6 + 3 * CANDIDATE_COUNT)
"""The matches of highest weight, each minus the blend."""
UNCERTAINTY_CHANNELS = slice(CANDIDATE_CHANNELS.stop, CANDIDATE_CHANNELS.stop + 2)
"""The local error of the matches, and their variance."""
HINT_CHANNEL_COUNT = UNCERTAINTY_CHANNELS.stop + 1


@dataclass(frozen=True)
class CoarseToFineConfig:
    """Parameters of the pyramid search and of its division into blocks."""

    max_single_block_px: int = 384
    """A level whose longer side is at most this is searched exhaustively, as one block."""
    search_block_tiles: int = 4
    search_radius_tiles: int = 3
    """On a larger level, each search block is matched only within this radius. Distant matches are inherited."""
    hint_block_tiles: int = 10
    alignment_batch_tiles: int = 8
    min_temperature_scale: float = 0.25
    """The blend temperature is inversely proportional to the level's size, down to this factor."""
    candidate_taper_exponent: int = 3
    """Candidates are blended across tiles with a narrower transition than the fill."""
    second_pass_fill_weight: float = 0.7
    """The matching weight of the first pass's fill. A known pixel has weight 1."""
    second_pass_temperature_scale: float = 0.8


COARSE_TO_FINE_CONFIG = CoarseToFineConfig()


class HintBlock(NamedTuple):
    """The hints of one rectangle of tiles, called its core."""

    hints: Tensor
    """(channels, height, width), for the core and a margin of one tile, clipped to the image."""
    core: tuple[slice, slice]
    """The rows and columns of the core in `hints`."""
    region: tuple[slice, slice]
    """The rows and columns of the core in the image."""
    matches: Matches | None
    """The aligned matches of the core's damaged tiles, best first."""


def is_single_block(level: PyramidLevel) -> bool:
    """Return whether `level` is small enough for an exhaustive search, with no coarser level."""
    return max(level.shape) <= COARSE_TO_FINE_CONFIG.max_single_block_px


def iter_hint_blocks(level: PyramidLevel, use_matches: bool = True) -> Iterator[HintBlock]:
    """Yield blocks whose cores cover the hole, and write an initial fill into `level`.

    If `use_matches` is false, nothing is searched, and the hints hold only that initial fill and the mask.
    """
    config = COARSE_TO_FINE_CONFIG
    temperature = ALIGNMENT_CONFIG.blend_temperature
    if is_single_block(level):
        level.initialize_fill(None)
        matches = _search_exhaustively(level) if use_matches else None
        yield _build_hint_block(level, matches, _compute_tile_extent(level), temperature)
        return

    tiles = find_damaged_tiles(level.hole)
    if use_matches:
        matches = _search_from_coarser_level(level, tiles)
    else:
        matches = None
        level.initialize_fill(None)
    # At a finer level, repeats differ more from pixel to pixel, so a soft blend would blur more.
    temperature *= max(config.min_temperature_scale, config.max_single_block_px / max(level.shape))
    for _, tile_box in _group_tiles(tiles, config.hint_block_tiles):
        yield _build_hint_block(level, matches, tile_box, temperature)


def compute_second_pass_hints(level: PyramidLevel, fill: Tensor) -> Tensor:
    """Search a single-block level again with a (3, height, width) `fill` in its hole, and return the new hints.

    The fill takes part in the matching, so adjacent tiles find mutually consistent matches.
    """
    colors, known = level.planes.split([3, 1])
    filled_level = PyramidLevel(
        planes=torch.cat([torch.lerp(fill, colors, known), known]),
        hole=level.hole,
        fill_weight=COARSE_TO_FINE_CONFIG.second_pass_fill_weight,
    )
    temperature = COARSE_TO_FINE_CONFIG.second_pass_temperature_scale * ALIGNMENT_CONFIG.blend_temperature
    matches = _search_exhaustively(filled_level)
    return _build_hint_block(filled_level, matches, _compute_tile_extent(filled_level), temperature).hints


def _search_exhaustively(level: PyramidLevel) -> Matches:
    size = COARSE_TO_FINE_CONFIG.max_single_block_px
    return search_matches(level, find_damaged_tiles(level.hole), (0, 0, size, size))


def _search_from_coarser_level(level: PyramidLevel, tiles: Tensor) -> Matches:
    """Match `tiles` by combining the coarser level's matches with a local search."""
    inherited = _upsample_matches(_fill_from_coarser_level(level), tiles)
    groups = _group_tiles(tiles, COARSE_TO_FINE_CONFIG.search_block_tiles)
    return concatenate_matches(
        [_refine_matches(level, inherited.select_rows(rows), tile_box) for rows, tile_box in groups]
    )


def _fill_from_coarser_level(level: PyramidLevel) -> Matches:
    """Inpaint the next coarser level recursively, initialize the fill of `level` from it, and return its matches."""
    coarser = level.downsample_by_two()
    blocks = list(iter_hint_blocks(coarser))  # All blocks are computed before the level is modified.
    for block in blocks:
        coarser.planes[:3, *block.region] = block.hints[FILL_CHANNELS, *block.core]
    level.initialize_fill(coarser)
    return concatenate_matches([block.matches for block in blocks if block.matches])


def _upsample_matches(coarse_matches: Matches, tiles: Tensor) -> Matches:
    """Give each of `tiles` the matches of its parent tile, in the finer level's coordinates."""
    row_by_tile = torch.zeros(*(coarse_matches.tiles.amax(0) + 1).tolist(), dtype=torch.long)
    row_by_tile[*coarse_matches.tiles.T] = torch.arange(len(coarse_matches.tiles))
    parents = coarse_matches.select_rows(row_by_tile[*(tiles // 2).T])
    offsets = compute_tile_centers(tiles) - (2 * compute_tile_centers(parents.tiles) + 0.5)
    source_offsets = torch.einsum("tkij,tj->tki", DIHEDRAL_TRANSFORMS[parents.transforms], offsets)
    return parents._replace(tiles=tiles, sources=2 * parents.sources + 0.5 + source_offsets)


def _refine_matches(level: PyramidLevel, inherited: Matches, tile_box: Box) -> Matches:
    """Search around `tile_box`, and keep the lowest-cost matches among the local and the `inherited` ones."""
    radius = COARSE_TO_FINE_CONFIG.search_radius_tiles
    left, top, right, bottom = tile_box
    search_box = (
        max(0, left - radius) * TILE_SIZE,
        max(0, top - radius) * TILE_SIZE,
        (right + radius) * TILE_SIZE,
        (bottom + radius) * TILE_SIZE,
    )
    local = search_matches(level, inherited.tiles, search_box)
    # An inherited match was selected on a wider context than this level has, so its coarse cost still counts.
    # A local match is assigned the highest coarse cost of its tile.
    coarse_costs = torch.cat([inherited.costs.amax(1, keepdim=True).expand_as(local.costs), inherited.costs], dim=1)
    combined = Matches(
        tiles=local.tiles,
        transforms=torch.cat([local.transforms, inherited.transforms], dim=1),
        sources=torch.cat([local.sources, inherited.sources], dim=1),
        costs=coarse_costs,
    )
    costs = compute_match_costs(level, combined) + COARSE_FILL_WEIGHT * coarse_costs
    best_columns = costs.topk(SEARCH_CONFIG.match_count, largest=False).indices
    return combined._replace(costs=costs).select_columns(best_columns)


def _build_hint_block(level: PyramidLevel, matches: Matches | None, tile_box: Box, temperature: float) -> HintBlock:
    """Align and blend the matches in and around `tile_box`, whose coordinates are in tiles."""
    start = torch.tensor(tile_box[:2])
    end = torch.tensor(tile_box[2:])
    origin = (start - 1).clamp(min=0)
    planes = level.planes[:, *_convert_to_pixel_slices(origin, end + 1)]
    core = _convert_to_pixel_slices(start - origin, end - origin)
    region = _convert_to_pixel_slices(start, end)
    if matches is None:
        return HintBlock(hints=torch.cat([planes[:3], 1 - planes[3:]]), core=core, region=region, matches=None)

    block_matches = matches.select_rows(((matches.tiles >= origin) & (matches.tiles <= end)).all(1))
    windows, aligned = _align_in_batches(level, block_matches, temperature)
    hints = _assemble_hints(planes, windows, block_matches.tiles - origin)
    in_core = ((aligned.tiles >= start) & (aligned.tiles < end)).all(1)
    return HintBlock(hints=hints, core=core, region=region, matches=aligned.select_rows(in_core))


def _align_in_batches(level: PyramidLevel, matches: Matches, temperature: float) -> tuple[BlendedWindows, Matches]:
    window_batches = []
    match_batches = []
    for rows in torch.arange(len(matches.tiles)).split(COARSE_TO_FINE_CONFIG.alignment_batch_tiles):
        windows, aligned = align_and_blend(level, matches.select_rows(rows), temperature)
        window_batches.append(windows)
        match_batches.append(aligned)
    windows = BlendedWindows(*(torch.cat(tensors, dim=1) for tensors in zip(*window_batches, strict=True)))
    return windows, concatenate_matches(match_batches)


def _assemble_hints(planes: Tensor, windows: BlendedWindows, tiles: Tensor) -> Tensor:
    """Blend `windows` into the hint channels of a crop of the level's `planes`. `tiles` are relative to the crop."""
    shape = (planes.shape[1], planes.shape[2])
    colors, known = planes.split([3, 1])
    stacked = torch.cat([windows.blend, windows.uncertainty, torch.ones_like(windows.uncertainty[:1])])
    blend, uncertainty, coverage = blend_windows(stacked, tiles, shape).split([3, 2, 1])
    filled = torch.where((known == 0) & (coverage > 0), blend, colors)
    residual = (filled - blend) * coverage

    candidate_windows = windows.blend.repeat(CANDIDATE_COUNT, 1, 1, 1) + windows.candidates
    candidates = blend_windows(candidate_windows, tiles, shape, COARSE_TO_FINE_CONFIG.candidate_taper_exponent)
    return torch.cat([filled, residual, candidates - blend.repeat(CANDIDATE_COUNT, 1, 1), uncertainty, 1 - known])


def _group_tiles(tiles: Tensor, block_size: int) -> Iterator[tuple[Tensor, Box]]:
    """Group `tiles` by a grid of `block_size` tiles. Yield each group's boolean row mask and bounding box in tiles."""
    _, group_indices = torch.unique(tiles // block_size, dim=0, return_inverse=True)
    for group_index in range(int(group_indices.max()) + 1):
        rows = group_indices == group_index
        left, top = tiles[rows].amin(0).tolist()
        right, bottom = (tiles[rows].amax(0) + 1).tolist()
        yield rows, (left, top, right, bottom)


def _compute_tile_extent(level: PyramidLevel) -> Box:
    """Return the box, in tiles, that covers the whole level."""
    height, width = level.shape
    return 0, 0, math.ceil(width / TILE_SIZE), math.ceil(height / TILE_SIZE)


def _convert_to_pixel_slices(start: Tensor, end: Tensor) -> tuple[slice, slice]:
    """Return the pixel rows and columns from the tile `start` up to the tile `end`, both (column, row)."""
    left, top = (TILE_SIZE * start).tolist()
    right, bottom = (TILE_SIZE * end).tolist()
    return slice(top, bottom), slice(left, right)
