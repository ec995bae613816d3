"""The Segment tab: semantic segmentation of a pattern, with a correction brush and motif export."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, override

import gradio as gr
from PIL import Image

from models.io.files import create_zip_archive
from models.pictures import Picture, scale_size_to_fit
from models.registry import find_method
from models.segment.label_schemes import SCHEMES, Color
from models.segment.methods import TASK
from models.segment.options import SegmentOptions
from studio.tabs.base import ImageTab
from studio.web import components, markup
from studio.web.brush import Brush, rasterize_strokes
from studio.web.components import QUICK_EVENT_OPTIONS, Update, Updates
from studio.web.controls import create_task_control
from studio.web.downloads import build_download_name, export_result
from studio.web.handlers import MODEL_EVENT_OPTIONS, PRIVATE_EVENT_OPTIONS, cache_download_file, translate_user_errors
from studio.web.model_cache import load_predictor
from studio.web.sessions import SessionState

if TYPE_CHECKING:
    from models.segment.motif_extraction import ExtractedMotif
    from models.segment.result import Segmentation

METHOD = find_method("segment")
OVERLAY_VIEW = "Overlay"
CONFIDENCE_VIEW = "Confidence"
CONFIDENCE_HINT = "Dark blue: the network is sure. Yellow: it would as soon choose another class."
THUMBNAIL_SIZE = 320
"""The longer side, in pixels."""
BRUSH_OPACITY = 0.85
MOTIF_EXTENSIONS = ("png", "svg")


class SegmentSessionState(SessionState):
    segmentations: Mapping[str, Segmentation] = {}
    """By scheme name, with brush corrections applied."""
    motifs: Sequence[ExtractedMotif] = ()
    selected_motif_index = 0
    brush_scheme: str | None = None
    """The scheme whose brush is open."""

    @override
    def set_picture(self, picture: Picture) -> None:
        self.picture = Picture(picture.name, picture.view)  # Segmentation does not need the native-format pixels.
        self.segmentations = {}
        self.motifs = ()
        self.selected_motif_index = 0
        self.brush_scheme = None

    def compute_segmentation(self, scheme: str) -> tuple[Picture, Segmentation]:
        """Return the input and its segmentation under `scheme`, which is cached."""
        picture = self.require_picture()
        segmentations = self.segmentations
        if scheme not in segmentations:
            with translate_user_errors():
                segmentation = load_predictor(METHOD)(picture, SegmentOptions(scheme=scheme))
            segmentations = {**segmentations, scheme: segmentation}
            if self.picture is picture:  # An upload or an eviction may have replaced it meanwhile.
                self.segmentations = segmentations
        return picture, segmentations[scheme]

    def require_selected_motif(self) -> ExtractedMotif:
        self.require_picture()
        if self.selected_motif_index >= len(self.motifs):
            raise gr.Error("No motif was found in this picture.", print_exception=False)
        return self.motifs[self.selected_motif_index]


class SegmentTab(ImageTab[SegmentSessionState]):
    name = "segment"
    title = "Segment"
    send_label = "Send this motif to"

    def __init__(self) -> None:
        super().__init__(SegmentSessionState())
        self.bind_examples()

    @override
    def build_result_panel(self) -> None:
        with gr.Column() as self.result_panel:
            self.image_slider = components.create_image_slider("segment-slider", position_percent=20)
            self.legend = gr.HTML(padding=False, elem_id="legend", elem_classes="report")
        with gr.Column(visible=False) as self.brush_panel:
            self.brush = Brush("segment-brush")
            with gr.Row():
                self.apply_button = gr.Button("Apply", variant="primary")
                self.reset_button = gr.Button("Drop my corrections")

    @override
    def build_controls(self) -> None:
        self.scheme_control = create_task_control(TASK.name, "scheme")
        self.view_selector = gr.Radio([OVERLAY_VIEW, CONFIDENCE_VIEW], value=OVERLAY_VIEW, label="Show")
        self.open_brush_button = gr.Button("Correct it with a brush", size="md")
        self.motif_gallery = components.create_gallery("Motifs", "motifs")
        with gr.Row(elem_classes=["downloads", "two-columns"]):
            self.motif_buttons = {
                extension: gr.Button(f"Motif as {extension.upper()}", size="md") for extension in MOTIF_EXTENSIONS
            }
            self.all_motifs_button = gr.Button("All motifs", size="md")
            self.mask_button = gr.Button("Class mask", size="md")

    @override
    def bind_events(self) -> None:
        panels = [self.result_panel, self.brush_panel]
        state_and_scheme = [self.session_state, self.scheme_control]
        self.refresh_event = self.build_event_options(
            self._render_result,
            [self.scheme_control, self.view_selector],
            [self.image_slider, self.legend, self.motif_gallery, *panels],
            progress_on=self.image_slider,
        )
        gr.on([self.scheme_control.change, self.view_selector.change], **self.refresh_event)
        apply_event = self.apply_button.click(
            _apply_strokes, [*state_and_scheme, self.brush.html], **MODEL_EVENT_OPTIONS, **PRIVATE_EVENT_OPTIONS
        )
        self.bind_refresh(apply_event)
        self.bind_refresh(self.reset_button.click(_discard_corrections, self.session_state, **QUICK_EVENT_OPTIONS))
        self.motif_gallery.select(_select_motif, self.session_state, **QUICK_EVENT_OPTIONS)
        open_brush_event = self.open_brush_button.click(
            self._open_brush,
            state_and_scheme,
            [self.brush.html, *panels],
            **MODEL_EVENT_OPTIONS,
            **PRIVATE_EVENT_OPTIONS,
        )
        components.bind_scroll_to_result(self.name, open_brush_event)
        target = self.download_target
        for extension, button in self.motif_buttons.items():
            export_motif = partial(self._export_motif, extension)
            components.bind_download_button(button, export_motif, [self.session_state], target, **MODEL_EVENT_OPTIONS)
        components.bind_download_button(
            self.all_motifs_button, self._export_all_motifs, [self.session_state], target, **MODEL_EVENT_OPTIONS
        )
        components.bind_download_button(
            self.mask_button, self._export_mask, state_and_scheme, target, **MODEL_EVENT_OPTIONS
        )

    @override
    def get_result(self, state: SegmentSessionState, *values: Any) -> Picture:
        motif = state.require_selected_motif()
        return Picture(f"{motif.name}.png", motif.image)

    def _render_result(self, state: SegmentSessionState, scheme: str, view: str) -> Updates | Update:
        from models.segment.motif_extraction import extract_motifs
        from models.segment.overlay import render_confidence, render_overlay

        if state.brush_scheme == scheme:  # Changing the view must not discard unapplied strokes.
            return gr.skip()
        state.brush_scheme = None
        picture, segmentation = state.compute_segmentation(scheme)
        legend_html = _render_legend(segmentation)
        if view == CONFIDENCE_VIEW:
            visualization = render_confidence(segmentation)
            legend_html += markup.render_hint(CONFIDENCE_HINT)
        else:
            visualization = render_overlay(picture.rgb, segmentation)
        state.motifs = extract_motifs(*state.compute_segmentation("motif"))
        if state.selected_motif_index >= len(state.motifs):
            state.selected_motif_index = 0
        thumbnails = [(_create_thumbnail(motif.image), motif.name.replace("-", " ")) for motif in state.motifs]
        return (
            components.cache_preview_pair(self.image_slider, picture.rgb, visualization),
            legend_html,
            gr.update(value=thumbnails, selected_index=state.selected_motif_index if thumbnails else None),
            *components.toggle_brush_panel(show_brush=False),
        )

    def _open_brush(self, state: SegmentSessionState, scheme: str) -> Updates:
        from models.segment.overlay import render_overlay

        picture, segmentation = state.compute_segmentation(scheme)
        state.brush_scheme = scheme
        overlay = render_overlay(picture.rgb, segmentation)
        canvas = self.brush.create_canvas(overlay, build_brush_palette(scheme), BRUSH_OPACITY)
        return canvas, *components.toggle_brush_panel(show_brush=True)

    def _export_mask(self, state: SegmentSessionState, scheme: str) -> str:
        picture, segmentation = state.compute_segmentation(scheme)
        download = export_result(picture, segmentation, TASK.formats["mask"], tag=scheme)
        return cache_download_file(self.download_target, *download)

    def _export_motif(self, extension: str, state: SegmentSessionState) -> str:
        motif = state.require_selected_motif()
        name = build_download_name(state.require_picture().name, f"{motif.name}.{extension}")
        return cache_download_file(self.download_target, name, motif.to_file(extension))

    def _export_all_motifs(self, state: SegmentSessionState) -> str:
        """Return one ZIP archive with both formats of every motif. Those of `TASK.formats` hold only one format."""
        state.require_selected_motif()
        files = {
            f"{motif.name}.{extension}": motif.to_file(extension)
            for extension in MOTIF_EXTENSIONS
            for motif in state.motifs
        }
        name = build_download_name(state.require_picture().name, "motifs.zip")
        return cache_download_file(self.download_target, name, create_zip_archive(files))


def build_brush_palette(scheme: str) -> dict[str, Color]:
    """Return the class colors of `scheme` by label. The background is last, so that a motif class is preselected."""
    labels = map(str.capitalize, SCHEMES[scheme].classes)
    background, *motif_classes = zip(labels, SCHEMES[scheme].colors, strict=True)
    return dict([*motif_classes, background])


def _create_thumbnail(image: Image.Image) -> Image.Image:
    return image.resize(scale_size_to_fit(image.size, THUMBNAIL_SIZE))


def _render_legend(segmentation: Segmentation) -> str:
    """Render each class's swatch, name and area fraction."""
    from models.segment.overlay import render_swatch

    items = []
    for class_index, (class_name, area_fraction) in enumerate(segmentation.report.areas.items()):
        swatch_url = markup.encode_data_url(render_swatch(segmentation.scheme, class_index))
        term = f'<dt><img src="{swatch_url}" alt="">{class_name.capitalize()}</dt>'
        items.append(f"<div>{term}<dd>{area_fraction:.1%}</dd></div>")
    return f"<dl>{''.join(items)}</dl>"


def _select_motif(state: SegmentSessionState, selection: gr.SelectData) -> None:
    state.selected_motif_index = selection.index


def _apply_strokes(state: SegmentSessionState, scheme: str, canvas_json: str | None) -> None:
    _, segmentation = state.compute_segmentation(scheme)
    state.brush_scheme = None
    with translate_user_errors():
        if layer := rasterize_strokes(canvas_json, build_brush_palette(scheme)):
            state.segmentations = {**state.segmentations, scheme: segmentation.apply_correction(layer)}


def _discard_corrections(state: SegmentSessionState) -> None:
    state.set_picture(state.require_picture())
