"""PatchMatch with a coherence term: a nearest-neighbor field from a grid of content cells to reference patches.

The field has shape (rows, columns, 2), and holds a (row, column) index into the reference's descriptors. The grid of
cells is periodic.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

CELL_SIZE_PX = 8
"""Each cell takes a patch of twice this size."""
PATCH_STRIDE_PX = 2
"""The spacing of the reference's descriptors."""
PATCHES_PER_CELL = CELL_SIZE_PX // PATCH_STRIDE_PX
"""The index difference between the matches of two adjacent cells that continue each other."""
NEIGHBOR_OFFSETS = np.array([(0, 1), (0, -1), (1, 0), (-1, 0)])


@dataclass(frozen=True)
class PatchMatchConfig:
    descriptor_radius_px: int = 6
    descriptor_spacing_px: int = 3
    initial_candidate_count: int = 28
    iteration_count: int = 3
    local_candidate_count: int = 3
    local_search_radius_patches: int = 3
    global_candidate_count: int = 6
    global_search_iteration_count: int = 2
    grid_jitter_std_px: float = 4


CONFIG = PatchMatchConfig()


def compute_patch_descriptors(tone: np.ndarray, context: np.ndarray, stride_px: int, wrap: bool) -> np.ndarray:
    """Return 5 x 5 samples of `tone` around every `stride_px`-th pixel, then that position's `context` channels."""
    padded = np.pad(tone, CONFIG.descriptor_radius_px, "wrap" if wrap else "reflect")
    height, width = tone.shape
    offsets = range(0, 2 * CONFIG.descriptor_radius_px + 1, CONFIG.descriptor_spacing_px)
    samples = [padded[y : y + height : stride_px, x : x + width : stride_px] for y in offsets for x in offsets]
    return np.dstack([*samples, context])


class _ReferencePatches:
    """The reference's descriptors. Positions are arrays of shape (..., 2)."""

    def __init__(self, descriptors: np.ndarray) -> None:
        self.column_count = descriptors.shape[1]
        self.descriptors = descriptors.reshape(-1, descriptors.shape[2])
        # Within these bounds, a whole patch lies inside the reference.
        self.min_position = PATCHES_PER_CELL
        self.max_position = np.array(descriptors.shape[:2]) - PATCHES_PER_CELL - 1

    def flatten_positions(self, positions: np.ndarray) -> np.ndarray:
        return positions[..., 0] * self.column_count + positions[..., 1]

    def compute_squared_distances(self, positions: np.ndarray, cell_descriptors: np.ndarray) -> np.ndarray:
        differences = self.descriptors.take(self.flatten_positions(positions), axis=0) - cell_descriptors
        return np.einsum("...i,...i->...", differences, differences)


def match_patches(
    cell_descriptors: np.ndarray,
    reference_descriptors: np.ndarray,
    block_size_cells: int,
    coherence_weight: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return the nearest-neighbor field, by propagation and random search.

    Args:
        cell_descriptors: Shape (rows, columns, features), at a spacing of `CELL_SIZE_PX`.
        reference_descriptors: The same features of the reference, at a spacing of `PATCH_STRIDE_PX`.
        block_size_cells: Initially, each square block of this size matches one contiguous area of the reference.
        coherence_weight: The reward, in squared descriptor distance, for each neighbor whose match a cell continues.
        rng: The source of the random candidates.
    """
    reference = _ReferencePatches(reference_descriptors)
    matches = _initialize_matches(cell_descriptors, reference, block_size_cells, rng)
    cell_parity = np.indices(matches.shape[:2]).sum(0) % 2
    for iteration in range(CONFIG.iteration_count):
        global_count = CONFIG.global_candidate_count if iteration < CONFIG.global_search_iteration_count else 0
        # Red-black ordering. If neighbors were updated together, they would swap their matches indefinitely.
        for parity in (0, 1):
            is_active = cell_parity == parity
            current = matches[is_active]
            propagated = np.stack(
                [np.roll(matches, offset, (0, 1))[is_active] + PATCHES_PER_CELL * offset for offset in NEIGHBOR_OFFSETS]
            )
            radius = CONFIG.local_search_radius_patches
            nearby = current + rng.integers(-radius, radius + 1, (CONFIG.local_candidate_count, *current.shape))
            distant = rng.integers(reference.min_position, reference.max_position, (global_count, *current.shape))
            candidates = np.concatenate([current[None], propagated, nearby, distant])
            candidates = candidates.clip(reference.min_position, reference.max_position)
            is_coherent = reference.flatten_positions(candidates)[:, None] == reference.flatten_positions(propagated)
            distances = reference.compute_squared_distances(candidates, cell_descriptors[is_active])
            matches[is_active] = _select_best_candidates(candidates, distances - coherence_weight * is_coherent.sum(1))
    return matches


def iter_patch_sources(
    matches: np.ndarray, size: tuple[int, int], rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each of the four patches that overlap a pixel, yield a `cv2.remap` table and the bilinear weights.

    `size` is the output's (width, height). A table has the int16 (x, y) of each pixel's source in the reference.
    """
    rows, columns = matches.shape[:2]
    pixel_positions = np.dstack(np.meshgrid(*(np.arange(length, dtype=np.int16) for length in size)))
    jitter = _sample_grid_jitter(rows, columns, size, rng)
    cell_positions = (pixel_positions + jitter + np.float32(CELL_SIZE_PX)) / CELL_SIZE_PX
    cell_indices = cell_positions.astype(np.int16)
    fraction_x, fraction_y = cv2.split(cell_positions - cell_indices)
    # The grid is periodic: after the last cell comes the first cell's patch, shifted by the size of the image.
    padded_grid = _create_index_grid(rows + 5, columns + 5) - 1
    offsets = PATCH_STRIDE_PX * np.pad(matches, [(1, 4), (1, 4), (0, 0)], "wrap") - CELL_SIZE_PX * padded_grid
    for y, x in np.ndindex(2, 2):
        pixel_offsets = cv2.remap(offsets[y:, x:, ::-1].astype(np.int16), cell_indices, None, cv2.INTER_NEAREST)
        weights = (fraction_y if y else 1 - fraction_y) * (fraction_x if x else 1 - fraction_x)
        yield pixel_positions + pixel_offsets, weights


def _initialize_matches(
    cell_descriptors: np.ndarray, reference: _ReferencePatches, block_size_cells: int, rng: np.random.Generator
) -> np.ndarray:
    """Match each block of a randomly shifted partition with the best of several random areas of the reference."""
    rows, columns = cell_descriptors.shape[:2]
    shifted_grid = _create_index_grid(rows, columns) + rng.integers(block_size_cells, size=2)
    block_positions, positions_in_block = np.divmod(shifted_grid, block_size_cells)
    block_indices = block_positions[..., 0] * (columns // block_size_cells + 2) + block_positions[..., 1]

    def expand_origins(origins: np.ndarray) -> np.ndarray:
        return np.minimum(origins[block_indices] + PATCHES_PER_CELL * positions_in_block, reference.max_position)

    block_extent = (block_size_cells - 1) * PATCHES_PER_CELL
    max_origin = np.maximum(reference.max_position - block_extent, reference.min_position + 1)
    shape = (CONFIG.initial_candidate_count, block_indices.max() + 1, 2)
    candidates = rng.integers(reference.min_position, max_origin, shape)
    block_costs = []
    for origins in candidates:
        distances = reference.compute_squared_distances(expand_origins(origins), cell_descriptors)
        block_costs.append(np.bincount(block_indices.ravel(), distances.ravel()))
    return expand_origins(_select_best_candidates(candidates, np.array(block_costs)))


def _select_best_candidates(candidates: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """Reduce `candidates` (count, items, 2) to (items, 2) by the lowest of `costs` (count, items)."""
    return np.take_along_axis(candidates, costs.argmin(0)[None, :, None], 0)[0]


def _sample_grid_jitter(rows: int, columns: int, size: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    """Return a smooth, periodic displacement of each pixel, which keeps the patch borders from forming squares."""
    knot_rows = rows // 2 + 1
    knot_columns = columns // 2 + 1
    knots = rng.normal(0, CONFIG.grid_jitter_std_px, (knot_rows, knot_columns, 2))
    knots = np.pad(knots, [(2, 2), (2, 2), (0, 0)], "wrap").astype(np.float32)
    pixel_to_knot = np.array([[knot_columns / size[0], 0, 2], [0, knot_rows / size[1], 2]])
    jitter = cv2.warpAffine(knots, pixel_to_knot, size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
    return jitter.clip(-CELL_SIZE_PX, CELL_SIZE_PX)


def _create_index_grid(rows: int, columns: int) -> np.ndarray:
    return np.moveaxis(np.indices((rows, columns)), 0, 2)
