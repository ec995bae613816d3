"""One evaluator for each task: how its outputs and ground truths are read, and which metrics score an output."""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import ClassVar, override

import numpy as np
from PIL import Image

from benchmarks.cases import CaseInputs, prepare_inputs
from benchmarks.evaluation.scores import Scores, add_scores, record_score_failure
from benchmarks.metrics import papercut, similarity, style_similarity
from models.cut.geometry.rasterization import choose_background_color
from models.cut.result import PaperCut
from models.cut.style.presets import DEFAULT_PAPER_COLOR
from models.errors import UserError
from models.inputs.masks import decode_mask
from models.pictures import limit_size, read_picture, scale_size_to_fit
from models.registry import TASKS
from models.restore.damage_mask import get_damage_mask
from models.results import Rendered, Result
from models.segment.label_schemes import MOTIF, STRUCTURE
from models.segment.mask_io import create_palette_image, read_class_mask
from models.segment.metrics import compute_boundary_f1, compute_confusion_matrix

CONFUSION_METRICS = ("pixel_accuracy", "miou", "dice")


class TaskEvaluator(ABC):
    """Everything that differs between the benchmarks of two tasks."""

    task_name: ClassVar[str]
    reference_directories: ClassVar[tuple[str, ...]] = ("truth",)
    """The directories of a case's files that, besides its input, may have a copy among the real images."""
    default_real_directory: ClassVar[str | None] = None
    """The directory with the real images of FID and KID, if there is no `real`. None selects the ground truths."""

    def __init__(self) -> None:
        self.task = TASKS[self.task_name]

    @abstractmethod
    def evaluate_output(self, inputs: CaseInputs, result: Result) -> Scores:
        """Score one output. A metric that raises is listed under `FAILURES_KEY`; an invalid output raises UserError."""

    def read_inputs(
        self, content_path: Path, conditioning_path: Path | None = None, truth_path: Path | None = None
    ) -> CaseInputs:
        """Read a case from its files."""
        picture = self.task.read_input(content_path)
        inputs = prepare_inputs(self.task_name, picture, self.task.read_conditioning(conditioning_path))
        if truth_path is None:
            return inputs
        return inputs._replace(truth=self.read_truth(truth_path, inputs.picture.view.size))

    def read_output(self, path: Path) -> Rendered:
        """Read a precomputed output."""
        return Rendered(self.task.read_input(path).rgb)

    def read_truth(self, path: Path, input_size: tuple[int, int]) -> Image.Image:
        """Read the ground truth of an input of `input_size` (width, height). By default it is an ideal output."""
        return self.read_output(path).image


class CutEvaluator(TaskEvaluator):
    """Scores cuttability, and SSIM and LPIPS against the input image, as in paper 1. The truth is a subject mask."""

    task_name = "cut"
    reference_directories = ("truth", "style")
    default_real_directory = "style"
    similarity_size_px = 256

    @override
    def evaluate_output(self, inputs: CaseInputs, result: Result) -> Scores:
        if isinstance(result, PaperCut) and min(choose_background_color(result.color)) < 255:
            result = replace(result, color=DEFAULT_PAPER_COLOR)  # The metrics assume dark paper on a white background.
        size = scale_size_to_fit(inputs.picture.view.size, papercut.SHAPE_CONFIG.raster_size_px)
        aligned = result.render_aligned(size)
        full_resolution = result.render_preview(size)
        similarity_size = scale_size_to_fit(size, self.similarity_size_px)
        content, output = (_resize_to_array(image, similarity_size) for image in (inputs.picture.rgb, aligned))
        scores: Scores = {}
        add_scores(
            scores,
            ssim=lambda: similarity.compute_ssim(content, output),
            lpips=lambda: similarity.compute_lpips(content, output),
            half_tones=lambda: papercut.compute_half_tone_fraction(full_resolution),
        )
        if inputs.truth:
            subject_mask = np.asarray(inputs.truth.convert("L")) > 127
            add_scores(scores, residue=lambda: papercut.compute_background_residue(aligned, subject_mask))
        with record_score_failure(scores, *papercut.SHAPE_METRICS):
            scores.update(papercut.compute_shape_metrics(full_resolution))
        return scores

    @override
    def read_truth(self, path: Path, input_size: tuple[int, int]) -> Image.Image:
        subject_mask = Image.fromarray(decode_mask(read_picture(path)))
        return subject_mask.convert("L").resize(input_size, Image.Resampling.BILINEAR)


class SegmentEvaluator(TaskEvaluator):
    """Scores a class map against the true one, by boundary F1 and the confusion matrix."""

    task_name = "segment"

    @override
    def evaluate_output(self, inputs: CaseInputs, result: Result) -> Scores:
        if inputs.truth is None:
            return {}
        target = np.asarray(inputs.truth)
        prediction = np.asarray(result.render_aligned(inputs.truth.size))
        class_count = len(MOTIF.classes)
        if prediction.max() >= class_count:
            raise UserError(
                f"the output has the class index {prediction.max()}, but every pixel must be 0 to {class_count - 1}"
            )
        scores: Scores = {}
        add_scores(scores, boundary_f1=lambda: compute_boundary_f1(target, prediction))
        with record_score_failure(scores, *CONFUSION_METRICS):
            scores["confusion"] = compute_confusion_matrix(target, prediction, class_count)
        return scores

    @override
    def read_output(self, path: Path) -> Rendered:
        return Rendered(create_palette_image(read_class_mask(path)))


class RestoreEvaluator(TaskEvaluator):
    """Scores a repair against the undamaged image, by PSNR, SSIM and LPIPS."""

    task_name = "restore"
    max_similarity_size_px = 512

    @override
    def evaluate_output(self, inputs: CaseInputs, result: Result) -> Scores:
        if inputs.truth is None:
            return {}
        size = inputs.picture.view.size
        target = np.asarray(inputs.truth.resize(size))
        prediction = np.asarray(result.render_aligned(size))
        damage_mask = get_damage_mask(inputs.conditioning_image, inputs.picture)
        similarity_size = limit_size(size, self.max_similarity_size_px)
        resized = [_resize_to_array(Image.fromarray(pixels), similarity_size) for pixels in (target, prediction)]
        scores: Scores = {}
        add_scores(
            scores,
            hole_psnr=lambda: similarity.compute_psnr(target[damage_mask], prediction[damage_mask]),
            psnr=lambda: similarity.compute_psnr(target, prediction),
            ssim=lambda: similarity.compute_ssim(*resized),
            lpips=lambda: similarity.compute_lpips(*resized),
        )
        return scores


class StylizeEvaluator(TaskEvaluator):
    """Scores structure preservation, style retrieval among distractors, and similarity to any ground truth."""

    task_name = "stylize"
    reference_directories = ("truth", "style")

    @override
    def evaluate_output(self, inputs: CaseInputs, result: Result) -> Scores:
        size = inputs.picture.view.size
        output = result.render_aligned(limit_size(size, style_similarity.MAX_EVALUATION_SIZE))

        @cache
        def get_structure_maps() -> tuple[np.ndarray, np.ndarray]:
            return style_similarity.compute_structure_maps(inputs.picture, output)

        scores: Scores = {}
        add_scores(scores, boundary_f1=lambda: compute_boundary_f1(*get_structure_maps()))
        if inputs.conditioning_image and inputs.distractors:
            with record_score_failure(scores, *style_similarity.RETRIEVAL_METRICS):
                reference = inputs.conditioning_image.rgb
                scores.update(style_similarity.compute_reference_retrieval(output, reference, inputs.distractors))
        if inputs.truth:
            target = np.asarray(inputs.truth.resize(output.size))
            prediction = np.asarray(output)
            add_scores(
                scores,
                psnr=lambda: similarity.compute_psnr(target, prediction),
                ssim=lambda: similarity.compute_ssim(target, prediction),
            )
            with record_score_failure(scores, *CONFUSION_METRICS):
                scores["confusion"] = compute_confusion_matrix(*get_structure_maps(), len(STRUCTURE.classes))
        return scores


EVALUATORS: dict[str, TaskEvaluator] = {
    evaluator.task_name: evaluator
    for evaluator in (CutEvaluator(), SegmentEvaluator(), RestoreEvaluator(), StylizeEvaluator())
}


def _resize_to_array(image: Image.Image, size: tuple[int, int]) -> np.ndarray:
    return np.asarray(image.convert("RGB").resize(size, Image.Resampling.BICUBIC))
