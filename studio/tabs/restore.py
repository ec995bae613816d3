"""The Restore tab: inpainting of brushed, uploaded or simulated damage, with an undo history."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, override

import gradio as gr
import numpy as np

from models.errors import UserError
from models.options import Options
from models.pictures import Picture, read_picture
from models.registry import find_method
from models.restore.methods import TASK
from studio.tabs.base import ImageTab
from studio.web import components, markup
from studio.web.brush import Brush, rasterize_strokes
from studio.web.components import QUICK_EVENT_OPTIONS, Updates
from studio.web.downloads import export_result
from studio.web.handlers import MODEL_EVENT_OPTIONS, cache_download_file, translate_user_errors
from studio.web.model_cache import load_predictor
from studio.web.sessions import SessionState

if TYPE_CHECKING:
    from models.restore.result import Restoration

METHOD = find_method("restore")
MAX_UNDO_STEPS = 10
MAX_UNDO_PIXELS = 100 * 10**6
"""The total over all steps of the history, each of which holds a whole image."""
BRUSH_HINT = "Brush over the damage, a little beyond its edge."
BRUSH_PALETTE = {"Damage": (255, 0, 200)}
DOWNLOAD_TITLES = {"result": "Result, lossless", "map": "Map of the repair"}
"""Button labels by key of `TASK.formats`."""


@dataclass
class RepairStep:
    damaged_picture: Picture
    restoration: Restoration
    ground_truth: Picture | None = None
    """The undamaged image, if the damage was simulated."""


class RestoreSessionState(SessionState):
    steps: Sequence[RepairStep] = ()
    """The undo history, oldest first. Only the last step can be a simulation."""
    is_example = False

    @override
    def set_picture(self, picture: Picture) -> None:
        self.picture = picture
        self.steps = ()
        self.is_example = False

    def list_real_steps(self) -> list[RepairStep]:
        """Return the steps without simulated damage. Later repairs start from these, to keep it out of downloads."""
        return [step for step in self.steps if not step.ground_truth]

    def get_current_picture(self) -> Picture:
        """Return the input with all real repairs applied."""
        real_steps = self.list_real_steps()
        return real_steps[-1].restoration.repaired if real_steps else self.require_picture()

    def require_last_step(self) -> RepairStep:
        self.require_picture()
        if not self.steps:
            raise gr.Error("Repair something first.", print_exception=False)
        return self.steps[-1]

    def require_result_step(self) -> RepairStep:
        """Return the last real repair, or the simulation if there is none."""
        real_steps = self.list_real_steps()
        return real_steps[-1] if real_steps else self.require_last_step()

    def run_repair(self, damaged_picture: Picture, mask: Picture, ground_truth: Picture | None = None) -> None:
        """Inpaint `damaged_picture` inside `mask`, and append the step to the history in place of any simulation."""
        input_at_start = self.picture
        restoration = load_predictor(METHOD)(damaged_picture, Options(), mask)
        if self.picture is not input_at_start:  # An upload or an eviction has replaced it meanwhile.
            return
        real_steps = self.list_real_steps()
        if real_steps and not ground_truth:
            restoration = restoration.merge_with_previous(real_steps[-1].restoration)
        self.steps = [*real_steps, RepairStep(damaged_picture, restoration, ground_truth)]
        self._trim_history(pixel_count=damaged_picture.view.width * damaged_picture.view.height)

    def _trim_history(self, pixel_count: int) -> None:
        """Fold the oldest steps into the input until the history is within its limits."""
        max_step_count = max(1, min(MAX_UNDO_STEPS, MAX_UNDO_PIXELS // pixel_count))
        while len(self.list_real_steps()) > max_step_count:
            self.picture = self.steps[0].restoration.repaired
            self.steps = self.steps[1:]


class RestoreTab(ImageTab[RestoreSessionState]):
    name = "restore"
    title = "Restore"
    upload_label = "Your damaged pattern"

    def __init__(self) -> None:
        super().__init__(RestoreSessionState())
        self.bind_examples()

    @override
    def build_result_panel(self) -> None:
        with gr.Column() as self.result_panel:
            self.image_slider = components.create_image_slider("restore-slider")
            self.report = gr.HTML(padding=False, elem_id="restore-report", elem_classes="report")
            with gr.Row(elem_classes=["downloads", "two-columns"]):
                self.download_buttons = {name: gr.Button(title, size="md") for name, title in DOWNLOAD_TITLES.items()}
            self.confidence_view = components.create_image_view("map")
            self.legend = gr.HTML(padding=False, elem_classes="hint")
        with gr.Column(visible=False) as self.brush_panel:
            gr.Markdown(BRUSH_HINT)
            self.brush = Brush("restore-brush")
            with gr.Row():
                self.apply_button = gr.Button("Repair", variant="primary")
                self.close_brush_button = gr.Button("Back to the result")

    @override
    def build_controls(self) -> None:
        self.open_brush_button = gr.Button("Brush over damage", variant="primary", size="md")
        self.simulate_button = gr.Button("Simulate damage", size="md")
        gr.Markdown(
            "Tears a whole pattern, repairs it, and scores the repair against the original.", elem_classes="hint"
        )
        self.undo_button = gr.Button("Undo", size="md")
        with gr.Accordion("Use a mask file", open=False):
            self.mask_upload = components.create_drop_zone("White where it is damaged", "restore-mask")

    @override
    def bind_events(self) -> None:
        outputs = [
            self.image_slider,
            self.report,
            self.confidence_view,
            self.legend,
            self.brush.html,
            self.result_panel,
            self.brush_panel,
        ]
        build_options = partial(
            self.build_event_options, outputs=outputs, progress_on=[self.image_slider, self.brush.html]
        )
        self.refresh_event = build_options(self._render_new_input, [])
        self.simulate_button.click(**build_options(self._repair_simulated_damage, []))
        self.apply_button.click(**build_options(self._repair_brushed_damage, [self.brush.html]))
        components.bind_scroll_to_result(self.name, self.open_brush_button.click(**build_options(self._open_brush, [])))
        self.close_brush_button.click(**build_options(self._render_last_step, []))
        self.undo_button.click(**build_options(self._undo_last_step, []))
        mask_event = self.mask_upload.upload(**build_options(self._repair_masked_damage, [self.mask_upload]))
        mask_event.then(lambda: None, None, self.mask_upload, **QUICK_EVENT_OPTIONS)
        for format_name, button in self.download_buttons.items():
            components.bind_download_button(
                button,
                partial(self._export_file, format_name),
                [self.session_state],
                self.download_target,
                **MODEL_EVENT_OPTIONS,
            )

    @override
    def select_example(self, state: RestoreSessionState, index: int) -> None:
        super().select_example(state, index)
        state.is_example = True

    @override
    def get_result(self, state: RestoreSessionState, *values: Any) -> Picture:
        return state.require_result_step().restoration.repaired

    def _render_new_input(self, state: RestoreSessionState) -> Updates:
        """Show a new input. A bundled example is undamaged, so it is shown with simulated damage and its repair."""
        return self._repair_simulated_damage(state) if state.is_example else self._render_result(state)

    def _render_result(self, state: RestoreSessionState) -> Updates:
        """Render the last step, or open the brush if the history is empty."""
        return self._render_last_step(state) if state.steps else self._open_brush(state)

    def _open_brush(self, state: RestoreSessionState) -> Updates:
        canvas = self.brush.create_canvas(state.get_current_picture().rgb, BRUSH_PALETTE)
        return gr.skip(), "", gr.skip(), gr.skip(), canvas, *components.toggle_brush_panel(show_brush=True)

    def _render_last_step(self, state: RestoreSessionState) -> Updates:
        from benchmarks.metrics.restoration import format_repair_metrics
        from models.restore.confidence_map import LEGEND, render_confidence_map

        step = state.require_last_step()
        report = step.restoration.report
        metrics = {"Pixels filled": f"{report.filled_pixels:,}", "From sure matches": f"{report.matched_share:.0%}"}
        if step.ground_truth:
            metrics |= format_repair_metrics(step.ground_truth, step.restoration)
        return (
            components.cache_preview_pair(self.image_slider, step.damaged_picture.rgb, step.restoration.repaired.rgb),
            markup.render_metric_list(metrics),
            components.cache_preview(self.confidence_view, render_confidence_map(step.restoration)),
            markup.render_legend(LEGEND),
            gr.skip(),
            *components.toggle_brush_panel(show_brush=False),
        )

    def _repair_simulated_damage(self, state: RestoreSessionState) -> Updates:
        from models.restore.synthetic_damage import simulate_damage

        with translate_user_errors():
            ground_truth = state.get_current_picture()
            damaged_picture, mask = simulate_damage(ground_truth, np.random.default_rng())
            state.run_repair(damaged_picture, mask, ground_truth)
        return self._render_result(state)

    def _repair_brushed_damage(self, state: RestoreSessionState, canvas_json: str | None) -> Updates:
        with translate_user_errors():
            state.run_repair(state.get_current_picture(), decode_brush_mask(canvas_json))
        return self._render_result(state)

    def _repair_masked_damage(self, state: RestoreSessionState, mask_path: str) -> Updates:
        with translate_user_errors():
            state.run_repair(state.get_current_picture(), read_picture(mask_path))
        return self._render_result(state)

    def _undo_last_step(self, state: RestoreSessionState) -> Updates:
        state.require_last_step()
        state.steps = state.steps[:-1]
        return self._render_result(state)

    def _export_file(self, format_name: str, state: RestoreSessionState) -> str:
        if format_name == "map":  # The map belongs to the displayed step, even a simulation.
            step = state.require_last_step()
            tag = None
        else:
            step = state.require_result_step()
            tag = "simulated" if step.ground_truth else None
        download = export_result(step.damaged_picture, step.restoration, TASK.formats[format_name], tag)
        return cache_download_file(self.download_target, *download)


def decode_brush_mask(canvas_json: str | None) -> Picture:
    """Convert the brush's value to a damage mask of the canvas's size, white under the strokes."""
    layer = rasterize_strokes(canvas_json, BRUSH_PALETTE)
    if not layer:
        raise UserError("the mask is empty: brush over the damage first")
    from models.restore.damage_mask import encode_damage_mask

    return encode_damage_mask("the brushed mask", np.asarray(layer.view.getchannel("A")) > 0)
