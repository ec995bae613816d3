"""The stylization pipeline: encode the content, render it in each class's style, blend, upsample and tile."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageStat

from models.imaging.filters import apply_gaussian_blur
from models.imaging.morphology import dilate_mask
from models.pictures import Picture
from models.restore import pipeline as restore
from models.results import Rendered
from models.segment.label_schemes import MOTIF
from models.segment.networks.model import SegmentNetwork
from models.segment.pipeline import SegmentationPipeline
from models.stage_cache import StageCache
from models.stylize.content_maps import ContentMaps, ToneMapping
from models.stylize.label_maps import (
    LABEL_COLORS,
    convert_labels_to_content_maps,
    create_label_image,
    decode_label_map,
    is_label_map,
)
from models.stylize.network import StylizeNetwork
from models.stylize.options import SAME_PRESET, StylizeOptions
from models.stylize.preset_io import load_preset
from models.stylize.reference_encoding import encode_reference, predict_class_probabilities
from models.stylize.renderers import Renderer, create_generator_renderer, render_with_palette, render_with_patches
from models.stylize.seamless_tiling import blend_opposite_edges, feather_seams, inpaint_seams
from models.stylize.texture_style import TextureStyle, apply_palette
from models.stylize.upsampling import compute_working_size, upsample_result

MAX_CACHED_STAGES = 7


@dataclass(frozen=True)
class StylizationConfig:
    segmentation_size_px: int = 336
    full_opacity_strength: float = 0.4
    """Below this `strength`, the result is blended with the input."""
    class_blend_sigma_px: float = 0.8
    inpainted_margin_px: int = 2
    min_luma_for_black_background: float = 140
    """In 8-bit levels. A light cutout, such as a motif from dark cloth, would vanish on white."""


CONFIG = StylizationConfig()


class EncodedInput(NamedTuple):
    """The input at the working size."""

    content: ContentMaps
    pixels: np.ndarray
    tone_mapping: ToneMapping | None = None
    """None for a label map."""
    inpainted_mask: np.ndarray | None = None
    """The seams, if `pixels` was made tileable."""


class WeightedStyle(NamedTuple):
    style: TextureStyle
    weight: np.ndarray
    """In [0, 1], broadcastable to (height, width, 1)."""


class StylizationPipeline(StageCache):
    def __init__(self, renderer: Renderer) -> None:
        super().__init__(MAX_CACHED_STAGES)
        self.renderer = renderer
        self.segmenter = SegmentationPipeline(SegmentNetwork.load())

    def __call__(
        self,
        picture: Picture,
        options: StylizeOptions | None = None,
        style: Picture | None = None,
        class_styles: Mapping[str, Picture] | None = None,
    ) -> Rendered:
        """Stylize an image or a label map. The result has its size.

        Args:
            picture: The content.
            options: None selects the defaults.
            style: A reference that replaces `options.preset`.
            class_styles: References by motif class name, each of which overrides all other styles for its class.
        """
        options = options or StylizeOptions()
        image = _flatten_transparency(picture)
        wrap = options.edges == "seamless"
        opacity = min(1, options.strength / CONFIG.full_opacity_strength)
        size = compute_working_size(image.size, options.grain, wrap)
        scale = max(1, max(image.size) / max(size))
        # The input shows through a translucent result, so the input itself must tile, at its full size.
        is_input_tiled = wrap and opacity < 1
        if is_input_tiled:
            image = self.get_or_compute(("tile", picture.digest, size), lambda: self._make_tileable(image, scale))
        if options.read_as == "map" or (options.read_as == "auto" and is_label_map(picture)):
            # A preset's swatch has too little ornament to fill a motif.
            content = self._encode_label_map(picture, size, wrap, use_fill_patterns=style is None)
            encoded = EncodedInput(content, _resize_to_array(image, size))
        else:
            key = ("content", picture.digest, size, wrap, is_input_tiled)
            encoded = self.get_or_compute(key, lambda: self._encode_image(_resize_to_array(image, size), wrap))
        styles = self._resolve_class_styles(options, style, class_styles or {})
        weighted_styles = self._compute_style_weights(styles, encoded, picture.name, wrap)
        colors, color_spans = self._render_styles(encoded, weighted_styles, options, wrap, is_opaque=opacity == 1)
        result = upsample_result(colors, color_spans, encoded.pixels, image, encoded.tone_mapping, wrap)
        if opacity < 1:
            result = Image.blend(image, result, opacity)
        return Rendered(feather_seams(result, scale) if wrap else result)

    @cached_property
    def _restorer(self) -> restore.RestorationPipeline:
        return restore.load_pipeline(None)

    def _make_tileable(self, image: Image.Image, scale: float) -> Image.Image:
        pixels, _ = inpaint_seams(np.asarray(image), self._restorer, scale)
        return Image.fromarray(pixels)

    def _make_labels_tileable(self, labels: np.ndarray) -> np.ndarray:
        """Inpaint the seams of a (height, width) label map in its colors, and take the nearest label that it uses."""
        pixels, inpainted_mask = inpaint_seams(np.asarray(create_label_image(labels)), self._restorer)
        used_labels = np.unique(labels)
        distances = np.linalg.norm(pixels[inpainted_mask][:, None] - np.array(LABEL_COLORS)[used_labels], axis=2)
        tileable_labels = labels.copy()
        tileable_labels[inpainted_mask] = used_labels[distances.argmin(axis=1)]
        return tileable_labels

    def _encode_label_map(
        self, picture: Picture, size: tuple[int, int], wrap: bool, use_fill_patterns: bool
    ) -> ContentMaps:
        labels = decode_label_map(picture, size)
        if wrap:
            labels = self._make_labels_tileable(labels)
        return convert_labels_to_content_maps(labels, wrap, use_fill_patterns)

    def _encode_image(self, pixels: np.ndarray, wrap: bool) -> EncodedInput:
        inpainted_mask = None
        if wrap:
            pixels, inpainted_mask = inpaint_seams(pixels, self._restorer)
        tone_mapping = ToneMapping.fit_to_pixels(pixels)
        image = Image.fromarray(pixels)
        probabilities = predict_class_probabilities(image, self.segmenter, CONFIG.segmentation_size_px)
        content = ContentMaps.create_from_pixels(pixels, probabilities, tone_mapping)
        if wrap:
            content = replace(content, probabilities=blend_opposite_edges(content.probabilities))
        return EncodedInput(content, pixels, tone_mapping, inpainted_mask)

    def _resolve_class_styles(
        self, options: StylizeOptions, style: Picture | None, class_styles: Mapping[str, Picture]
    ) -> list[TextureStyle]:
        """Return the style of each class of `MOTIF`. Classes with the same source share one object."""
        styles = []
        for class_name in MOTIF.classes:
            class_preset = getattr(options, class_name)
            fallback = (style or options.preset) if class_preset == SAME_PRESET else class_preset
            styles.append(self._load_style(class_styles.get(class_name) or fallback))
        return styles

    def _load_style(self, source: Picture | str) -> TextureStyle:
        if isinstance(source, str):
            return load_preset(source)
        key = ("style", source.digest)
        return self.get_or_compute(key, lambda: encode_reference(_flatten_transparency(source), self.segmenter))

    def _compute_style_weights(
        self, styles: list[TextureStyle], encoded: EncodedInput, picture_name: str, wrap: bool
    ) -> list[WeightedStyle]:
        """Return each distinct style whose classes occur in the input, with their feathered mask."""
        distinct_styles = list({id(style): style for style in styles}.values())
        if len(distinct_styles) == 1:
            return [WeightedStyle(styles[0], np.ones(1, np.float32))]
        if encoded.content.is_from_labels:
            classes = encoded.content.probabilities[..., MOTIF.channels].argmax(2)
        else:
            picture = Picture(picture_name, Image.fromarray(encoded.pixels))
            classes = self.get_or_compute(("classes", picture.digest), lambda: self.segmenter(picture).classes)
        weighted_styles = []
        for style in distinct_styles:
            mask = np.array([class_style is style for class_style in styles])[classes]
            if mask.any():
                weight = apply_gaussian_blur(mask, CONFIG.class_blend_sigma_px)[..., None]
                weighted_styles.append(WeightedStyle(style, blend_opposite_edges(weight) if wrap else weight))
        return weighted_styles

    def _render_styles(
        self,
        encoded: EncodedInput,
        weighted_styles: list[WeightedStyle],
        options: StylizeOptions,
        wrap: bool,
        is_opaque: bool,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the blended colors, and their change per unit of the input's tone, for `upsample_result`."""
        colors = np.zeros(encoded.pixels.shape, np.float32)
        color_spans = np.zeros_like(colors)
        for style, weight in weighted_styles:
            if options.tones == "auto":
                # A blend of the input with its own negative would be uniformly gray.
                is_inverted = is_opaque and encoded.content.is_reverse_of(style.content)
            else:
                is_inverted = options.tones == "swapped"
            content = encoded.content.invert_tones() if is_inverted else encoded.content
            rendered = self.renderer(content, style, np.random.default_rng(int(options.seed)), wrap)
            if options.strength != 1:
                rendered += (options.strength - 1) * (rendered - apply_palette(content.tone, style.palette))
            colors += weight * rendered
            color_spans += weight * (-style.color_span if is_inverted else style.color_span)
        if encoded.inpainted_mask is not None:
            # The full-size input has no detail that matches the inpainted seams.
            color_spans[dilate_mask(encoded.inpainted_mask, CONFIG.inpainted_margin_px)] = 0
        return colors, color_spans


def _resize_to_array(image: Image.Image, size: tuple[int, int]) -> np.ndarray:
    return np.asarray(image.resize(size, Image.Resampling.BICUBIC, reducing_gap=3))


def _flatten_transparency(picture: Picture) -> Image.Image:
    """Composite `picture` on white, or on black if it is a light cutout."""
    if picture.alpha is None:
        return picture.rgb
    mean_luma = ImageStat.Stat(picture.view.convert("L"), picture.alpha).mean[0]
    return picture.rgb if mean_luma < CONFIG.min_luma_for_black_background else picture.on_black


def load_pipeline(checkpoint: str | None) -> StylizationPipeline:
    return StylizationPipeline(create_generator_renderer(StylizeNetwork.load(checkpoint)))


def load_patch_pipeline(_checkpoint: None) -> StylizationPipeline:
    return StylizationPipeline(render_with_patches)


def load_palette_pipeline(_checkpoint: None) -> StylizationPipeline:
    return StylizationPipeline(render_with_palette)
