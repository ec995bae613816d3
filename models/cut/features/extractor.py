"""Feature extraction: run the generator on a selected subject, and compute the maps that guide the later stages."""

from dataclasses import dataclass

import cv2
import numpy as np

from models.cut.category_config import CATEGORY_CONFIGS, CategoryConfig, SubjectCategory
from models.cut.faces.face_layer import LARGE_FACE_FRACTION_RANGE, build_face_constraints, compute_open_face_logits
from models.cut.faces.portrait import INTENSITY_WEIGHTS
from models.cut.feature_maps import FeatureChannels, FeatureMaps
from models.cut.features.color_edges import detect_color_edges
from models.cut.features.flower_centers import find_flower_centers
from models.cut.features.line_art import convert_line_art
from models.cut.features.part_boundaries import detect_part_boundaries
from models.cut.features.shading import add_plinth, apply_shading
from models.cut.features.subject_crop import SubjectCrop
from models.cut.network.input_features import GeneratorInput, compute_generator_input
from models.cut.network.transfer_decoder import STORED_STYLE_NAMES
from models.cut.network.transformer import PaperCutTransformer
from models.cut.selection.categories import is_fruit, refine_category
from models.cut.selection.subject_mask import Selection
from models.cut.style.presets import CutStyle
from models.cut.units import FINE_PIXELS_PER_UNIT, PLAN_PIXELS_PER_UNIT
from models.imaging.filters import apply_gaussian_blur, apply_masked_blur
from models.imaging.morphology import compute_bounding_box, compute_distance_transform, remove_small_components
from models.imaging.orientation import compute_orientation_field, smooth_along_orientation
from models.imaging.resampling import resize_array
from models.nn.device import enter_inference_mode, prepare_for_inference
from models.nn.tensors import convert_to_array, convert_to_batch
from models.subject.head import PART_NAMES

FACELESS_CATEGORIES = (
    SubjectCategory.OBJECT,
    SubjectCategory.PLAIN_OBJECT,
    SubjectCategory.PLANT,
    SubjectCategory.ARCHITECTURE,
)


@dataclass(frozen=True)
class FeatureConfig:
    tone_sigma_units: float = 5
    detail_sigma_units: float = 1.6
    """The two scales of the difference of Gaussians."""
    saliency_sigma_units: float = 3.5
    saliency_brightness_offset: float = 0.15
    min_plain_outline_probability: float = 0.35
    """A fainter outline on a plain object belongs to a printed decoration, not to a part."""
    outline_quantiles: tuple[float, float] = (0.25, 0.85)
    """The outline probabilities at these quantiles are mapped to the strengths 0 and 1."""

    min_face_component_area_square_units: float = 80
    face_margin_fraction: float = 0.15
    face_input_sizes_px: tuple[int, int] = (215, 275)
    """The generator's input size for a small face, which gains features, and a large one, which loses fur texture."""
    min_face_pixels_per_unit: float = 0.55


CONFIG = FeatureConfig()


@dataclass(frozen=True)
class _SubjectMaps:
    """The subject in design coordinates. Arrays have 1 px per unit unless their name gives another resolution."""

    fine_mask: np.ndarray
    """The smoothed silhouette, in [0, 1]."""
    mask: np.ndarray
    """Boolean."""
    plan_gray: np.ndarray
    fine_gray: np.ndarray
    tone: np.ndarray
    """The blurred grayscale image, in [0, 1]."""
    detail: np.ndarray
    generator_input: GeneratorInput


class FeatureExtractor:
    """Computes the `FeatureMaps` of a `Selection`."""

    def __init__(self, generator: PaperCutTransformer) -> None:
        self.generator = prepare_for_inference(generator)

    def extract_features(self, selection: Selection, style: CutStyle) -> FeatureMaps:
        """Return the subject's feature maps. Of `style`, only the generator's style embedding has an effect."""
        crop = SubjectCrop(selection)
        if selection.category == SubjectCategory.LINE_ART:
            return _extract_line_art_features(selection, crop)

        subject = _resample_subject(selection, crop)
        parts = _resample_parts(selection, crop, subject.generator_input.matte)
        category = refine_category(selection, parts, subject.tone[subject.mask])
        category_config = CATEGORY_CONFIGS[category]
        if category in FACELESS_CATEGORIES:
            # Otherwise a headlight would become an eye.
            face = np.zeros_like(parts["face"])
            parts |= dict.fromkeys(("eye", "skin", "hair"), face)
        else:
            face = np.clip(parts["face"] + parts["eye"] + parts["skin"], 0, 1)

        paper_logits = self._predict_subject_logits(subject, category_config, style)
        self._refine_face_logits(paper_logits, subject, face, style)
        color_edges, part_boundaries, flower_centers = _detect_edge_features(selection, crop, subject, category)
        imagenet_label = selection.detection.imagenet_label
        constraints = build_face_constraints(
            subject.fine_gray,
            crop.resample_image(np.asarray(selection.image) @ INTENSITY_WEIGHTS / 255, FINE_PIXELS_PER_UNIT),
            subject.fine_mask,
            parts,
            has_whiskers=imagenet_label == "whiskered",
        )
        channels = FeatureChannels(
            subject_mask=subject.fine_mask,
            constraints=constraints,
            paper_logits=paper_logits,
            detail=subject.detail,
            saliency=_compute_line_saliency(subject),
            face=face,
            coat=parts["fur"] + parts["feather"],
            hair=parts["hair"],
            color_edges=color_edges,
            part_boundaries=part_boundaries,
            flower_centers=flower_centers,
        )

        if category == SubjectCategory.ARCHITECTURE and not (selection.is_whole_image or selection.is_user_supplied):
            channels = add_plinth(channels, subject.mask & (crop.resample_image(selection.detection.matte) < 0.5))
        if category == SubjectCategory.PLANT and is_fruit(compute_distance_transform(subject.mask), part_boundaries):
            category = SubjectCategory.FRUIT
            channels = channels._replace(flower_centers=np.zeros_like(flower_centers))
        return FeatureMaps(
            channels=channels,
            size=crop.size,
            category=category,
            is_whole_image=selection.is_whole_image,
            source_box=crop.normalized_box,
            imagenet_label="" if selection.is_user_supplied else imagenet_label,
        )

    def _predict_subject_logits(
        self, subject: _SubjectMaps, category_config: CategoryConfig, style: CutStyle
    ) -> np.ndarray:
        """Return the paper logits at the plan resolution, with the category's input scale and shading."""
        generator_input = subject.generator_input
        scale = category_config.generator_scale
        if scale > 1:
            height, width = subject.mask.shape
            size = (round(width * scale), round(height * scale))
            generator_input = compute_generator_input(
                resize_array(subject.plan_gray, size), resize_array(subject.fine_mask, size) > 0.5
            )
        logits = resize_array(self._run_generator(generator_input, style), subject.plan_gray.shape[::-1])
        if category_config.shading_weight:
            logits = apply_shading(logits, subject.generator_input, category_config)
        return logits

    def _refine_face_logits(
        self, paper_logits: np.ndarray, subject: _SubjectMaps, face: np.ndarray, style: CutStyle
    ) -> None:
        """Run the generator again on the face's crop, at a fixed size, and blend the result into `paper_logits`."""
        face_mask = remove_small_components(face > 0.5, CONFIG.min_face_component_area_square_units)
        if not face_mask.any():
            return
        box = compute_bounding_box(face_mask, CONFIG.face_margin_fraction)
        left, top, right, bottom = (PLAN_PIXELS_PER_UNIT * coordinate for coordinate in box)
        region = np.s_[top:bottom, left:right]
        plan_size = paper_logits.shape[::-1]
        face_crop = resize_array(face_mask, plan_size)[region]
        mask_crop = resize_array(subject.fine_mask, plan_size)[region]

        face_fraction = face_mask.mean() / (subject.fine_mask > 0.5).mean()
        target_size = np.interp(face_fraction, LARGE_FACE_FRACTION_RANGE, CONFIG.face_input_sizes_px)
        min_scale = CONFIG.min_face_pixels_per_unit / PLAN_PIXELS_PER_UNIT
        scale = np.clip(target_size / max(right - left, bottom - top), min_scale, 1)
        input_size = (max(1, round((right - left) * scale)), max(1, round((bottom - top) * scale)))
        generator_input = compute_generator_input(
            resize_array(subject.plan_gray[region], input_size), resize_array(mask_crop, input_size) > 0.5
        )
        face_logits = compute_open_face_logits(
            generator_input,
            self._run_generator(generator_input, style),
            resize_array(face_crop, input_size) > 0.5,
            face_fraction,
        )
        blend_weight = (2 * apply_gaussian_blur(face_crop, 4) - 0.6).clip(0, 1)
        paper_logits[region] += blend_weight * (resize_array(face_logits, face_crop.shape[::-1]) - paper_logits[region])

    def _run_generator(self, generator_input: GeneratorInput, style: CutStyle) -> np.ndarray:
        """Return the paper logits, at the resolution of `generator_input`."""
        with enter_inference_mode():
            if style.reference_crop is None:
                style_tokens = self.generator.stored_styles[None, STORED_STYLE_NAMES.index(style.stored_style_name)]
            else:
                style_tokens = self.generator.embed_style(convert_to_batch(style.reference_crop))
            batch = convert_to_batch(generator_input.stack_channels(), self.generator.size_multiple)
            logits = self.generator.generate_image(batch, style_tokens)
        return convert_to_array(logits, generator_input.matte)[..., 0]


def _resample_subject(selection: Selection, crop: SubjectCrop) -> _SubjectMaps:
    fine_mask = _smooth_silhouette(crop.resample_image(selection.mask, FINE_PIXELS_PER_UNIT))
    image_gray = np.asarray(selection.image.convert("L")) / np.float32(255)
    gray = crop.resample_image(image_gray)
    generator_input = compute_generator_input(gray, resize_array(fine_mask, crop.size) > 0.5)
    matte = generator_input.matte
    tone = apply_masked_blur(gray, matte, CONFIG.tone_sigma_units)
    return _SubjectMaps(
        fine_mask=fine_mask,
        mask=matte > 0,
        plan_gray=crop.resample_image(image_gray, PLAN_PIXELS_PER_UNIT),
        fine_gray=crop.resample_image(image_gray, FINE_PIXELS_PER_UNIT),
        tone=tone,
        detail=(apply_masked_blur(gray, matte, CONFIG.detail_sigma_units) - tone) * matte,
        generator_input=generator_input,
    )


def _resample_parts(selection: Selection, crop: SubjectCrop, matte: np.ndarray) -> dict[str, np.ndarray]:
    """Return each part's probability map by name, at 1 px per design unit and masked by `matte`."""
    probabilities = selection.detection.parts
    return {name: crop.resample_detection(probabilities[..., index]) * matte for index, name in enumerate(PART_NAMES)}


def _smooth_silhouette(fine_mask: np.ndarray) -> np.ndarray:
    """Blur the jitter of a matte's edge away, but keep thin parts such as stems and antennae."""
    height, width = fine_mask.shape
    downsampled = resize_array(fine_mask, (width // 2, height // 2))
    smoothed = apply_gaussian_blur(downsampled, 3)
    thin_parts = (downsampled > 0.5) & (cv2.dilate(smoothed, np.ones((7, 7), np.uint8)) < 0.6)
    thin_part_weight = (3 * apply_gaussian_blur(thin_parts, 5)).clip(0, 1)
    restored = apply_gaussian_blur(downsampled, 1.2) * thin_part_weight
    return resize_array(np.maximum(smoothed, restored), (width, height))


def _compute_line_saliency(subject: _SubjectMaps) -> np.ndarray:
    """Return the local RMS of the detail after smoothing along its orientation, divided by the local brightness."""
    lines = smooth_along_orientation(subject.detail, compute_orientation_field(subject.detail, 4), step=2, iterations=6)
    line_rms = np.sqrt(apply_gaussian_blur(lines**2, CONFIG.saliency_sigma_units))
    return line_rms / (subject.tone.clip(0) + CONFIG.saliency_brightness_offset)


def _detect_edge_features(
    selection: Selection, crop: SubjectCrop, subject: _SubjectMaps, category: SubjectCategory
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the color edges, part boundaries and flower centers. Those that `category` does not use are zeros."""
    category_config = CATEGORY_CONFIGS[category]
    rgb = np.dstack([crop.resample_image(np.asarray(band) / np.float32(255)) for band in selection.image.split()])
    outlines = crop.resample_detection(selection.detection.outlines)
    if not category_config.keeps_texture:
        outlines = outlines.clip(CONFIG.min_plain_outline_probability)

    color_edges = np.zeros_like(outlines)
    if category_config.color_edge_weight:
        color_edges = detect_color_edges(rgb, subject.mask, _normalize_outlines(outlines, subject.mask))

    flower_centers = np.zeros_like(outlines)
    if category == SubjectCategory.PLANT:
        flower_centers = find_flower_centers(rgb, subject.mask, outlines)

    part_boundaries = np.zeros_like(outlines)
    if category_config.has_part_boundaries:
        # Boundaries that can become lines of paper stay centered on their outlines.
        detail = np.zeros_like(subject.detail) if category_config.has_paper_boundaries else subject.detail
        part_boundaries = detect_part_boundaries(outlines, subject.mask, flower_centers > 0.5, detail)
    return color_edges, part_boundaries, flower_centers


def _normalize_outlines(outlines: np.ndarray, subject_mask: np.ndarray) -> np.ndarray:
    """Blur the outline probabilities, and rescale them to [0, 1] by their quantiles within the subject."""
    smoothed = apply_gaussian_blur(outlines, 2)
    low, high = np.quantile(smoothed[subject_mask] if subject_mask.any() else smoothed, CONFIG.outline_quantiles)
    return ((smoothed - low) / (high - low + 1e-6)).clip(0, 1)


def _extract_line_art_features(selection: Selection, crop: SubjectCrop) -> FeatureMaps:
    paper, is_full_bleed = convert_line_art(crop.resample_image(selection.mask, FINE_PIXELS_PER_UNIT), selection.mask)
    zeros = np.zeros(crop.size[::-1], np.float32)
    channels = FeatureChannels(
        subject_mask=paper,
        constraints=np.zeros_like(paper),
        paper_logits=zeros,
        detail=zeros,
        saliency=zeros,
        face=zeros,
        coat=zeros,
        hair=zeros,
        color_edges=zeros,
        part_boundaries=zeros,
        flower_centers=zeros,
    )
    return FeatureMaps(
        channels=channels,
        size=crop.size,
        category=SubjectCategory.LINE_ART,
        is_whole_image=is_full_bleed,
        source_box=crop.normalized_box,
    )
