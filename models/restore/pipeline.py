"""The restoration pipeline: patch matching, refinement by the network, and detail enhancement."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from models.imaging.filters import apply_gaussian_blur, apply_masked_blur
from models.nn.device import enter_inference_mode, get_device, prepare_for_inference
from models.options import Options
from models.pictures import Picture
from models.restore.inpainting import HoleFill, run_inpainting
from models.restore.matching.alignment import ALIGNMENT_CONFIG
from models.restore.matching.coarse_to_fine import (
    FILL_CHANNELS,
    UNCERTAINTY_CHANNELS,
    compute_second_pass_hints,
    is_single_block,
    iter_hint_blocks,
)
from models.restore.matching.pyramid import PyramidLevel
from models.restore.matching.tiles import Matches, compute_tile_centers
from models.restore.network.conditioning import compute_color_statistics, compute_segmentation_condition
from models.restore.network.model import SIZE_MULTIPLE, RestoreNetwork
from models.restore.result import Restoration
from models.segment.pipeline import SegmentationPipeline


@dataclass(frozen=True)
class RefinementConfig:
    """Parameters of the second pass and the detail enhancement, which run only on single-block images."""

    min_second_pass_uncertainty: float = 0.1
    """From this mean uncertainty in the hole, the matches disagree and their blend is blurry."""
    first_pass_weight: float = 0.3
    """The weight of the first pass in the low frequencies of the result."""
    low_pass_sigma_px: float = 2
    high_pass_sigma_px: float = 1.5
    known_energy_sigma_px: float = 14
    """The window over which the high-pass energy of the pixels around the hole is measured."""
    hole_energy_sigma_px: float = 8
    max_detail_gain: float = 1.6
    detail_strength: float = 0.4
    """The fraction of the measured gain that is applied."""


REFINEMENT_CONFIG = RefinementConfig()


class RestorationPipeline:
    """Inpaints a pattern from its repeats. If `network` is None, the result is the blend of the matches."""

    def __init__(self, network: RestoreNetwork | None) -> None:
        self.network = prepare_for_inference(network) if network else None
        self.segmenter = SegmentationPipeline(network.segmenter) if network and network.segmenter else None

    def __call__(self, picture: Picture, _options: Options | None = None, mask: Picture | None = None) -> Restoration:
        """Fill the area of `picture` that `mask` marks. Raises UserError if `mask` is None or invalid."""
        with torch.inference_mode():
            return run_inpainting(picture, mask, self._fill_hole)

    def _fill_hole(self, colors: np.ndarray, hole: np.ndarray, known: np.ndarray) -> HoleFill:
        level = PyramidLevel.create_from_colors(
            torch.tensor(colors).permute(2, 0, 1), torch.from_numpy(known), torch.from_numpy(hole)
        )
        del colors  # Frees a full-size float copy of the image.
        use_matches = self.network is None or self.network.matched
        color_statistics = compute_color_statistics(level)

        flat_indices = []
        values = []
        sources = []
        for block in iter_hint_blocks(level, use_matches):
            prediction = self._predict_block(level, block.hints, color_statistics, use_matches)
            rows, columns = np.nonzero(hole[block.region])
            row_slice, column_slice = block.region
            flat_indices.append((rows + row_slice.start) * hole.shape[1] + columns + column_slice.start)
            values.append(prediction[:, *block.core].numpy()[:, rows, columns].T)
            if block.matches is not None:
                sources.append(_get_best_sources(block.matches))

        fill = np.concatenate(values)[np.concatenate(flat_indices).argsort()]
        if not use_matches:
            return HoleFill(colors=fill[:, :3])
        return HoleFill(colors=fill[:, :3], confidence=fill[:, 3], sources=torch.cat(sources).numpy())

    def _predict_block(self, level: PyramidLevel, hints: Tensor, color_statistics: Tensor, use_matches: bool) -> Tensor:
        """Return (4, height, width): the RGB of the inpainted block, then its confidence."""
        uncertainty = hints[UNCERTAINTY_CHANNELS].sum(0, keepdim=True) if use_matches else torch.ones_like(hints[:1])
        # An exact match is a copy of the pattern, which the network could only degrade.
        network_weight = (uncertainty / ALIGNMENT_CONFIG.max_exact_match_error - 1).clamp(0, 1)
        colors = torch.lerp(hints[FILL_CHANNELS], self._refine_fill(level, hints, color_statistics), network_weight)
        return torch.cat([colors, torch.exp(-uncertainty)])

    def _refine_fill(self, level: PyramidLevel, hints: Tensor, color_statistics: Tensor) -> Tensor:
        """Return the network's (3, height, width) prediction, after a second pass if the matches are uncertain."""
        config = REFINEMENT_CONFIG
        if self.network is None:
            return hints[FILL_CHANNELS]
        segmentation = compute_segmentation_condition(_pad_to_multiple(hints), self.segmenter)
        first_pass = _run_network(self.network, hints, color_statistics, segmentation)
        # A larger image has already had one pass at each coarser level.
        if not self.network.matched or not is_single_block(level):
            return first_pass

        fill = first_pass.permute(1, 2, 0).numpy()
        if hints[UNCERTAINTY_CHANNELS].sum(0)[level.hole].mean() >= config.min_second_pass_uncertainty:
            second_hints = compute_second_pass_hints(level, first_pass)
            second_pass = _run_network(self.network, second_hints, color_statistics, segmentation)
            second_fill = second_pass.permute(1, 2, 0).numpy()
            # The second pass has sharper detail, and the first has more accurate low frequencies.
            low_frequency_difference = apply_gaussian_blur(fill - second_fill, config.low_pass_sigma_px)
            fill = second_fill + config.first_pass_weight * low_frequency_difference
        return torch.from_numpy(_enhance_detail(fill, level.hole.numpy())).permute(2, 0, 1)


def load_pipeline(checkpoint: str | None) -> RestorationPipeline:
    """Load the pipeline with the network of `checkpoint`, or with the default network."""
    return RestorationPipeline(RestoreNetwork.load(checkpoint))


def load_repeat_search(_checkpoint: None) -> RestorationPipeline:
    """Return the pipeline without a network."""
    return RestorationPipeline(None)


def _pad_to_multiple(planes: Tensor) -> Tensor:
    height, width = planes.shape[1:]
    return functional.pad(planes, (0, -width % SIZE_MULTIPLE, 0, -height % SIZE_MULTIPLE), mode="replicate")


def _run_network(
    network: RestoreNetwork, hints: Tensor, color_statistics: Tensor, segmentation: list[Tensor]
) -> Tensor:
    """Return the float32 (3, height, width) prediction for unbatched `hints` of any size, on the CPU."""
    height, width = hints.shape[1:]
    device = get_device()
    with enter_inference_mode():
        output = network(_pad_to_multiple(hints)[None].to(device), color_statistics[None].to(device), segmentation)
    return output[0, :, :height, :width].float().cpu()


def _get_best_sources(matches: Matches) -> Tensor:
    """Return the rows of `Restoration.sources` for `matches`, which are sorted best first."""
    return torch.cat([compute_tile_centers(matches.tiles), matches.sources[:, 0], matches.transforms[:, :1]], dim=1)


def _enhance_detail(colors: np.ndarray, hole: np.ndarray) -> np.ndarray:
    """Apply an adaptive unsharp mask inside `hole`, since a blend has less high-frequency energy than the cloth."""
    config = REFINEMENT_CONFIG
    high_pass = colors - apply_gaussian_blur(colors, config.high_pass_sigma_px)
    energy = np.square(high_pass).sum(2)
    known_energy = apply_masked_blur(energy, ~hole, config.known_energy_sigma_px) + 1e-4
    hole_energy = apply_masked_blur(energy, hole, config.hole_energy_sigma_px) + 1e-4
    gain = np.sqrt(known_energy / hole_energy).clip(1, config.max_detail_gain)
    amount = config.detail_strength * hole * (gain - 1)
    return colors + amount[..., None].astype(np.float32) * high_pass
