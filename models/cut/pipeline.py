"""The paper-cut pipeline: subject selection, feature extraction, and postprocessing into a cuttable polygon."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

from PIL import Image

from models.cut.export.previews import render_generator_output, render_selection
from models.cut.features.extractor import FeatureExtractor
from models.cut.network.input_features import GeneratorInput
from models.cut.network.transformer import PaperCutTransformer
from models.cut.options import CutOptions
from models.cut.postprocessing import build_paper_cut
from models.cut.result import PaperCut
from models.cut.selection.corrections import PromptedObject, apply_corrections, compute_corrected_mask
from models.cut.selection.prompts import Prompt, parse_prompts
from models.cut.selection.shared_base import add_shared_base
from models.cut.selection.subject_mask import Selection, select_subject
from models.cut.style.extraction import extract_cut_style
from models.cut.style.presets import PRESETS, CutStyle
from models.pictures import Picture
from models.results import Rendered
from models.stage_cache import StageCache
from models.subject.detector import SubjectDetector
from models.subject.head import SubjectHead
from models.subject.matte_refiner import MatteRefiner
from models.subject.object_segmenter import ObjectSegmenter

MAX_CACHED_STAGES = 24


class PaperCutPipeline(StageCache):
    """The default paper-cut method. It caches network outputs, so a changed geometry option reruns no network."""

    def __init__(self, checkpoint: str | None = None, subject_checkpoint: str | None = None) -> None:
        super().__init__(MAX_CACHED_STAGES)
        generator = PaperCutTransformer.load(checkpoint, inputs=len(GeneratorInput._fields))
        self.feature_extractor = FeatureExtractor(generator)
        self.subject_detector = SubjectDetector(SubjectHead.load(subject_checkpoint), MatteRefiner.load())

    def __call__(
        self,
        picture: Picture,
        options: CutOptions | None = None,
        style: Picture | None = None,
        correction: Picture | None = None,
        points: Sequence[str | Prompt] = (),
    ) -> PaperCut:
        """Convert `picture` to a paper-cut.

        Args:
            picture: The content image.
            options: The preset, ornament, layout and physical size. None selects the defaults.
            style: An image of a paper-cut, whose style replaces `options.preset`.
            correction: A layer of brush strokes that add to the subject mask or remove from it.
            points: The objects to keep or drop, as prompts or in the text form of `parse_prompt`.
        """
        options = options or CutOptions()
        cut_style = self._resolve_style(style, options)
        style_key = _get_cache_key(style) or cut_style.stored_style_name
        selection = self.select_subject(picture, options, correction, points)
        key = ("features", _get_selection_key(picture, options, correction, points), style_key)
        features = self.get_or_compute(key, lambda: self.feature_extractor.extract_features(selection, cut_style))
        if selection.has_several_subjects:
            features = replace(features, imagenet_label="")  # An accessory is drawn for one subject.
            if options.frame == "none":
                features = add_shared_base(features, has_crescents=options.ornament > 0)
        return replace(build_paper_cut(features, cut_style, options), is_fallback=selection.is_fallback)

    def select_subject(
        self,
        picture: Picture,
        options: CutOptions,
        correction: Picture | None = None,
        points: Sequence[str | Prompt] = (),
    ) -> Selection:
        """Return the region of `picture` that is cut, with `points` and the brush strokes of `correction` applied."""
        if not (correction or points):
            return self._select_automatically(picture, options)

        def correct_selection() -> Selection:
            selection = self._select_automatically(picture, options)
            objects = self._segment_objects(picture, selection, points)
            return apply_corrections(selection, objects, correction, self.subject_detector)

        key = ("corrected selection", _get_selection_key(picture, options, correction, points))
        return self.get_or_compute(key, correct_selection)

    def render_subject(
        self, picture: Picture, options: CutOptions, correction: Picture | None, points: Sequence[str | Prompt]
    ) -> Image.Image:
        """Preview the mask of `select_subject`, which may be empty here, without detecting its category and parts."""
        selection = self._select_automatically(picture, options)
        objects = self._segment_objects(picture, selection, points)
        return render_selection(replace(selection, mask=compute_corrected_mask(selection, objects, correction)))

    def _select_automatically(self, picture: Picture, options: CutOptions) -> Selection:
        return self.get_or_compute(
            ("selection", _get_cache_key(picture), options.subject),
            lambda: select_subject(picture, self.subject_detector, use_whole_image=options.subject == "whole"),
        )

    def _segment_objects(
        self, picture: Picture, selection: Selection, points: Sequence[str | Prompt]
    ) -> list[PromptedObject]:
        prompts = _normalize_prompts(picture, points)
        if not prompts:
            return []
        segmenter = self.get_or_compute(
            ("segmenter", _get_cache_key(picture)), lambda: ObjectSegmenter(selection.image)
        )
        return [
            PromptedObject(segmenter.segment_object(prompt.points, prompt.is_box), prompt.is_drop) for prompt in prompts
        ]

    def _resolve_style(self, reference: Picture | None, options: CutOptions) -> CutStyle:
        if reference is None:
            return PRESETS[options.preset]
        return self.get_or_compute(("style", _get_cache_key(reference)), lambda: extract_cut_style(reference))


class GeneratorOnlyPipeline:
    """An ablation that renders the generator's output without postprocessing. It has no options."""

    def __init__(self, checkpoint: str | None = None) -> None:
        self.pipeline = PaperCutPipeline(checkpoint)

    def __call__(self, picture: Picture, options: object = None, style: Picture | None = None) -> Rendered:
        cut_style = extract_cut_style(style) if style else PRESETS[CutOptions.preset]
        selection = select_subject(picture, self.pipeline.subject_detector)
        features = self.pipeline.feature_extractor.extract_features(selection, cut_style)
        return Rendered(render_generator_output(features, cut_style.color, picture.view.size))


def _normalize_prompts(picture: Picture, points: Sequence[str | Prompt]) -> tuple[Prompt, ...]:
    return tuple(prompt.normalize_points(picture.original_size, picture.name) for prompt in parse_prompts(points))


def _get_selection_key(
    picture: Picture, options: CutOptions, correction: Picture | None, points: Sequence[str | Prompt]
) -> Hashable:
    return _get_cache_key(picture), options.subject, _get_cache_key(correction), _normalize_prompts(picture, points)


def _get_cache_key(picture: Picture | None) -> Hashable:
    return None if picture is None else picture.digest
