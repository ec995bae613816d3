"""The Paper-cut tab: photo to paper-cut, with a pointing tool and a brush that correct the subject mask."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, override

import gradio as gr
from gradio.events import Dependency
from PIL import Image

from models.cut.methods import TASK
from models.cut.options import CutOptions
from models.cut.selection.prompts import Prompt, parse_prompts
from models.options import list_following_seeds
from models.pictures import Picture
from models.registry import find_method
from studio.tabs.base import ImageTab
from studio.web import components, markup
from studio.web.brush import Brush, BrushMode, extract_prompts, rasterize_strokes
from studio.web.components import QUICK_EVENT_OPTIONS, Update, Updates
from studio.web.controls import create_task_control, get_commit_events
from studio.web.downloads import build_download_name, export_result
from studio.web.handlers import MODEL_EVENT_OPTIONS, cache_download_file, translate_user_errors
from studio.web.model_cache import load_predictor
from studio.web.sessions import SessionState

if TYPE_CHECKING:
    from models.cut.result import CutReport, PaperCut

METHOD = find_method("cut")
BRUSH_PALETTE = {"Keep": (22, 163, 74), "Remove": (220, 38, 38)}
SENT_IMAGE_SIZE = 3600
"""The longer side of the image that is sent to another tab, in pixels: enough to print a poster."""
VARIATION_COUNT = 4
VARIATION_SIZE = (400, 400)
FALLBACK_NOTICE = "No clear subject was found, so the whole picture is cut."


class CutSessionState(SessionState):
    correction: Picture | None = None
    """All applied brush strokes, as one RGBA layer."""
    prompts: tuple[Prompt, ...] = ()
    """All applied clicks, strokes and boxes, in order."""
    is_brush_open = False
    variation_seeds: tuple[int, ...] = ()
    """The seeds of the designs in the gallery."""
    variation_key: tuple[Any, ...] = ()
    """All inputs of those designs but the seed."""

    @override
    def set_picture(self, picture: Picture) -> None:
        self.picture = picture
        self.correction = None
        self.prompts = ()
        self.is_brush_open = False


class PaperCutTab(ImageTab[CutSessionState]):
    name = "cut"
    title = "Paper-cut"
    upload_label = "Your picture"
    max_input_size = TASK.max_input_size

    def __init__(self, app: gr.Blocks) -> None:
        super().__init__(CutSessionState())
        self.bind_examples(app.load)  # The initial tab gets no select event.

    @override
    def build_result_panel(self) -> None:
        with gr.Column() as self.result_panel:
            self.image_slider = components.create_image_slider("cut-slider", position_percent=4)
            with gr.Row(visible=False, elem_id="cut-notice") as self.notice:
                gr.Markdown(FALLBACK_NOTICE)
                self.notice_button = gr.Button("Click the subject", size="md", scale=0, min_width=170)
            self.report = gr.HTML(elem_id="cut-report", elem_classes="report", padding=False)
            with gr.Row(elem_classes="downloads"):
                self.download_buttons = {
                    name: gr.Button(file_format.title, size="md") for name, file_format in TASK.formats.items()
                }
            self.variations_button = gr.Button("Show variations", size="md", elem_id="cut-show-variations")
            self.variation_gallery = components.create_gallery("Variations", "cut-variations", visible=False)
        with gr.Column(visible=False) as self.brush_panel:
            gr.Markdown(
                "The faded part is left out. Click, stroke or box each object to keep or remove. "
                "The exact brush changes only what it paints."
            )
            self.brush = Brush("cut-brush")
            with gr.Row():
                self.apply_button = gr.Button("Apply", variant="primary")
                self.reset_button = gr.Button("Drop my corrections")

    @override
    def build_controls(self) -> None:
        create_control = partial(create_task_control, TASK.name)
        self.controls = {name: create_control(name) for name in ("preset", "ornament", "detail")}
        with gr.Accordion("Seed", open=False):
            self.controls["seed"] = create_control("seed", show_label=False, allow_slider=False)
        with gr.Accordion("Use a paper-cut as the style", open=False):
            self.style_upload = components.create_drop_zone("Style reference", "cut-style")
        with gr.Accordion("Symmetry and frame", open=False):
            self.controls |= {name: create_control(name) for name in ("symmetry", "frame")}
        with gr.Accordion("Subject", open=False):
            self.controls["subject"] = create_control("subject", show_label=False)
            self.open_pointer_button = gr.Button("Select by pointing", size="md")
            self.open_brush_button = gr.Button("Correct it with a brush", size="md")
        with gr.Accordion("Size for cutting", open=False), gr.Row():
            self.controls |= {name: create_control(name) for name in ("width_mm", "min_width_mm")}

    @override
    def bind_events(self) -> None:
        inputs = [self.style_upload, *self.controls.values()]
        panels = [self.result_panel, self.brush_panel]
        self.refresh_event = self.build_event_options(
            self._render_result,
            inputs,
            [self.image_slider, self.report, self.notice, self.variation_gallery, *panels],
            progress_on=self.image_slider,
        )
        self.bind_refresh(components.bind_reference_upload(self.style_upload, self.controls["preset"]))
        self.bind_refresh(
            self.apply_button.click(_apply_strokes, [self.session_state, self.brush.html], **QUICK_EVENT_OPTIONS)
        )
        self.bind_refresh(self.reset_button.click(_discard_correction, self.session_state, **QUICK_EVENT_OPTIONS))
        self._clear_report_on_failure(gr.on(get_commit_events(self.controls.values()), **self.refresh_event))
        self.variations_button.click(
            **self.build_event_options(self._render_variations, inputs, [self.variation_gallery], self.image_slider)
        )
        select_event = self.variation_gallery.select(
            _get_selected_seed, self.session_state, self.controls["seed"], **QUICK_EVENT_OPTIONS
        )
        self.bind_refresh(select_event)
        open_triggers: dict[BrushMode, list[Callable[..., Dependency]]] = {
            "object": [self.open_pointer_button.click, self.notice_button.click],
            "brush": [self.open_brush_button.click],
        }
        for mode, triggers in open_triggers.items():
            open_options = self.build_event_options(
                partial(self._open_brush, mode),
                list(self.controls.values()),
                [self.brush.html, *panels],
                self.image_slider,
            )
            components.bind_scroll_to_result(self.name, gr.on(triggers, **open_options))
        preview_event = self.brush.html.input(
            **self.build_event_options(
                self._render_prompt_preview, [self.brush.html, *self.controls.values()], [self.brush.html]
            )
        )
        preview_event.failure(lambda: self.brush.create_preview_update(), None, self.brush.html, **QUICK_EVENT_OPTIONS)
        for format_name, button in self.download_buttons.items():
            components.bind_download_button(
                button,
                partial(self._export_file, format_name),
                [self.session_state, *inputs],
                self.download_target,
                **MODEL_EVENT_OPTIONS,
            )

    @override
    def bind_refresh(self, event: Dependency) -> Dependency:
        return self._clear_report_on_failure(super().bind_refresh(event))

    @override
    def get_result(self, state: CutSessionState, *values: Any) -> Picture:
        from models.cut.geometry.rasterization import render_transparent

        paper_cut = self._compute_cut(state, *values)
        pixels_per_mm = SENT_IMAGE_SIZE / max(paper_cut.size_mm)
        image = render_transparent(paper_cut.rings, paper_cut.size_mm, paper_cut.color, pixels_per_mm)
        return Picture(build_download_name(state.require_picture().name, "papercut.png"), image)

    def _clear_report_on_failure(self, event: Dependency) -> Dependency:
        return event.failure(lambda: "", None, self.report, **QUICK_EVENT_OPTIONS)

    def _build_options(self, option_values: tuple[Any, ...]) -> CutOptions:
        return CutOptions(**dict(zip(self.controls, option_values, strict=True)))

    def _compute_cut(self, state: CutSessionState, style_path: str | None, *option_values: Any) -> PaperCut:
        """Run the pipeline on the controls' current values, which may be newer than the displayed result."""
        with translate_user_errors():
            picture = state.require_picture()
            options = self._build_options(option_values)
            style = components.read_reference(style_path, TASK.max_conditioning_size)
            return load_predictor(METHOD)(picture, options, style, state.correction, state.prompts)

    def _render_result(self, state: CutSessionState, style_path: str | None, *option_values: Any) -> Updates | Update:
        if state.is_brush_open:  # Changing a control must not discard unapplied strokes.
            return gr.skip()
        picture = state.require_picture()
        progress = gr.Progress()
        progress(0.1, "Getting the scissors ready")
        with translate_user_errors():
            load_predictor(METHOD)
        progress(0.5, "Cutting")
        paper_cut = self._compute_cut(state, style_path, *option_values)
        from models.cut.export.previews import render_before_after

        if self._build_variation_key(state, style_path, option_values) != state.variation_key:
            state.variation_seeds = ()
        return (
            components.cache_preview_pair(self.image_slider, *render_before_after(picture, paper_cut)),
            _render_report(paper_cut.report),
            gr.update(visible=paper_cut.is_fallback),
            gr.skip() if state.variation_seeds else gr.update(value=None, visible=False),
            *components.toggle_brush_panel(show_brush=False),
        )

    def _build_variation_key(
        self, state: CutSessionState, style_path: str | None, option_values: tuple[Any, ...]
    ) -> tuple[Any, ...]:
        options = replace(self._build_options(option_values), seed=0)
        correction_digest = state.correction and state.correction.digest
        return state.require_picture().digest, style_path, options, correction_digest, state.prompts

    def _render_variations(self, state: CutSessionState, style_path: str | None, *option_values: Any) -> Update:
        """Return a gallery of the designs for the seeds that follow the current one and those last shown."""
        values_by_name = dict(zip(self.controls, option_values, strict=True))
        with translate_user_errors():
            last_seed = max(self._build_options(option_values).seed, *state.variation_seeds, 0)
        seeds = list_following_seeds(last_seed, VARIATION_COUNT)
        items = []
        for seed in seeds:
            paper_cut = self._compute_cut(state, style_path, *(values_by_name | {"seed": seed}).values())
            preview = paper_cut.render_preview(VARIATION_SIZE)
            items.append(
                (components.cache_preview(self.variation_gallery, preview, max(VARIATION_SIZE)), f"Seed {seed}")
            )
        state.variation_seeds = seeds
        state.variation_key = self._build_variation_key(state, style_path, option_values)
        return gr.update(value=items, visible=True, selected_index=None)

    def _open_brush(self, mode: BrushMode, state: CutSessionState, *option_values: Any) -> Updates:
        image = self._render_subject(state, state.prompts, option_values)
        state.is_brush_open = True
        canvas = self.brush.create_canvas(image, BRUSH_PALETTE, initial_mode=mode)
        return canvas, *components.toggle_brush_panel(show_brush=True)

    def _render_prompt_preview(self, state: CutSessionState, canvas_json: str | None, *option_values: Any) -> Update:
        """Show the subject with the canvas's prompts, which are not applied yet."""
        if not state.is_brush_open:
            return self.brush.create_preview_update()
        image = self._render_subject(state, _collect_prompts(state, canvas_json), option_values)
        return self.brush.create_preview_update(image)

    def _render_subject(
        self, state: CutSessionState, prompts: tuple[Prompt, ...], option_values: tuple[Any, ...]
    ) -> Image.Image:
        with translate_user_errors():
            options = self._build_options(option_values)
            return load_predictor(METHOD).render_subject(state.require_picture(), options, state.correction, prompts)

    def _export_file(self, format_name: str, state: CutSessionState, *values: Any) -> str:
        file_format = TASK.formats[format_name]
        # A variant such as `svg-laser` shares its suffix with another format, so the file name includes it.
        _, _, variant = format_name.partition("-")
        tag = f"{file_format.tag}-{variant}" if variant else file_format.tag
        download = export_result(state.require_picture(), self._compute_cut(state, *values), file_format, tag)
        return cache_download_file(self.download_target, *download)


def _get_selected_seed(state: CutSessionState, selection: gr.SelectData) -> int | Update:
    return state.variation_seeds[selection.index] if selection.index < len(state.variation_seeds) else gr.skip()


def _collect_prompts(state: CutSessionState, canvas_json: str | None) -> tuple[Prompt, ...]:
    """Return the session's prompts, followed by those on the canvas."""
    with translate_user_errors():
        return parse_prompts((*state.prompts, *extract_prompts(canvas_json, state.require_picture().original_size)))


def _apply_strokes(state: CutSessionState, canvas_json: str | None) -> None:
    """Append the new prompts, composite the new strokes over the session's correction layer, and close the brush."""
    prompts = _collect_prompts(state, canvas_json)
    with translate_user_errors():
        layer = rasterize_strokes(canvas_json, BRUSH_PALETTE)
    if layer and state.correction and state.correction.view.size == layer.view.size:
        layer = Picture(layer.name, Image.alpha_composite(state.correction.view, layer.view))
    state.correction = layer or state.correction
    state.prompts = prompts
    state.is_brush_open = False


def _discard_correction(state: CutSessionState) -> None:
    state.correction = None
    state.prompts = ()
    state.is_brush_open = False


def _render_report(report: CutReport) -> str:
    metrics = {
        "Size": f"{report.width_mm:g} by {report.height_mm:.0f} mm",
        "Pieces": report.pieces,
        "Thinnest neck": "none" if report.thinnest_neck_mm is None else f"{report.thinnest_neck_mm:.2f} mm",
        "Cut length": f"{report.cut_length_mm / 1000:.1f} m",
    }
    return markup.render_metric_list(metrics)
