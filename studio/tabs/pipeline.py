"""The Pipeline tab: segmentation, restoration and stylization in one action."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import zip_longest
from typing import TYPE_CHECKING, Any, override

import gradio as gr
import numpy as np

from models.pictures import Picture, read_picture
from models.registry import find_method
from models.stylize.options import MAX_REFERENCE_SIZE, StylizeOptions
from studio.tabs.base import ImageTab
from studio.tabs.restore import BRUSH_HINT, BRUSH_PALETTE, decode_brush_mask
from studio.web import components, markup
from studio.web.brush import Brush
from studio.web.components import QUICK_EVENT_OPTIONS, UPLOAD_EVENT_OPTIONS, Updates
from studio.web.controls import create_task_control
from studio.web.downloads import build_download_name, export_stages
from studio.web.handlers import MODEL_EVENT_OPTIONS, cache_download_file, translate_user_errors
from studio.web.model_cache import load_predictor
from studio.web.sessions import SessionState

if TYPE_CHECKING:
    from models.combined_pipeline import PipelineStage

TILE_LABELS = ("Damaged", "Segmented", "Restored", "Stylized")
TILE_PREVIEW_SIZE = 900
"""The longer side, in pixels."""


class PipelineSessionState(SessionState):
    mask: Picture | None = None
    stages: Mapping[str, PipelineStage] = {}
    """The stages computed so far, by name."""
    is_brush_open = False

    @override
    def set_picture(self, picture: Picture) -> None:
        self.picture = picture
        self.mask = None
        self.stages = {}
        self.is_brush_open = False

    def require_all_stages(self) -> Mapping[str, PipelineStage]:
        self.require_picture()
        if "stylized" not in self.stages:
            raise gr.Error("Run the pipeline first.", print_exception=False)
        return self.stages


class PipelineTab(ImageTab[PipelineSessionState]):
    name = "pipeline"
    title = "Pipeline"
    upload_label = "Your damaged pattern"

    def __init__(self) -> None:
        super().__init__(PipelineSessionState())
        self.bind_examples()

    @override
    def build_result_panel(self) -> None:
        with gr.Column() as self.result_panel:
            self.tile_grid = components.create_tile_grid("stages")
            with gr.Row(elem_classes=["downloads", "two-columns"]):
                self.download_button = gr.Button("All stages", size="md")
        with gr.Column(visible=False) as self.brush_panel:
            gr.Markdown(BRUSH_HINT)
            self.brush = Brush("pipeline-brush")
            self.apply_button = gr.Button("Segment, restore and stylize", variant="primary")

    @override
    def build_controls(self) -> None:
        self.preset_control = create_task_control(
            "stylize", "preset", elem_id="pipeline-preset", elem_classes="swatches"
        )
        with gr.Accordion("Use a picture as the style", open=False):
            self.style_upload = components.create_drop_zone("Cloth, ware or a painting", "pipeline-style")
        with gr.Accordion("Use a mask file", open=False):
            self.mask_upload = components.create_drop_zone("White where it is damaged", "pipeline-mask")
        self.open_brush_button = gr.Button("Brush over damage", size="md")

    @override
    def bind_events(self) -> None:
        self.refresh_event = self.build_event_options(
            self._run_pipeline,
            [self.preset_control, self.style_upload],
            [self.tile_grid, self.brush.html, self.result_panel, self.brush_panel],
        )
        self.preset_control.change(**self.refresh_event)
        self.bind_refresh(components.bind_reference_upload(self.style_upload, self.preset_control))
        set_mask_from_file = partial(_set_mask, read_picture)
        self.bind_refresh(components.bind_upload(self.mask_upload, set_mask_from_file, self.session_state))
        set_mask_from_brush = partial(_set_mask, decode_brush_mask)
        self.bind_refresh(
            self.apply_button.click(set_mask_from_brush, [self.session_state, self.brush.html], **UPLOAD_EVENT_OPTIONS)
        )
        self.bind_refresh(self.open_brush_button.click(_discard_mask, self.session_state, **QUICK_EVENT_OPTIONS))
        components.bind_download_button(
            self.download_button, self._export_file, [self.session_state], self.download_target, **MODEL_EVENT_OPTIONS
        )

    @override
    def select_example(self, state: PipelineSessionState, index: int) -> None:
        """Load the example with synthetic damage, which is the same on every visit."""
        from models.restore.synthetic_damage import simulate_damage

        damaged_picture, mask = simulate_damage(self.load_example(index), np.random.default_rng(index + 1))
        state.set_picture(damaged_picture)
        state.mask = mask

    @override
    def get_result(self, state: PipelineSessionState, *values: Any) -> Picture:
        name = build_download_name(state.require_picture().name, "stylized.png")
        return Picture(name, state.require_all_stages()["stylized"].preview)

    def _run_pipeline(self, state: PipelineSessionState, preset: str, style_path: str | None) -> Iterator[Updates]:
        """Yield the tile grid after each stage, or open the brush if there is no mask yet."""
        picture = state.require_picture()
        mask = state.mask
        if mask is None:
            # An open canvas is kept, so that changing the style does not discard unapplied strokes.
            canvas = gr.skip() if state.is_brush_open else self.brush.create_canvas(picture.rgb, BRUSH_PALETTE)
            state.is_brush_open = True
            yield gr.skip(), canvas, *components.toggle_brush_panel(show_brush=True)
            return
        preview_paths = [components.cache_preview(self.tile_grid, picture.rgb, TILE_PREVIEW_SIZE)]
        state.stages = {}
        yield _render_stage_tiles(preview_paths, picture.view.size)
        from models.combined_pipeline import run_combined_pipeline

        with translate_user_errors():
            style = components.read_reference(style_path, MAX_REFERENCE_SIZE)
            options = StylizeOptions(preset=preset)
            stages = {}
            for stage in run_combined_pipeline(
                picture,
                mask,
                load_segmenter=lambda: load_predictor(find_method("segment")),
                load_restorer=lambda: load_predictor(find_method("restore")),
                stylize_picture=lambda restored: load_predictor(find_method("stylize"))(restored, options, style),
            ):
                stages[stage.name] = stage
                preview_paths.append(components.cache_preview(self.tile_grid, stage.preview, TILE_PREVIEW_SIZE))
                # An upload or an eviction may have replaced the input meanwhile.
                state.stages = dict(stages) if state.picture is picture else {}
                yield _render_stage_tiles(preview_paths, picture.view.size)

    def _export_file(self, state: PipelineSessionState) -> str:
        download = export_stages(state.require_picture().name, state.require_all_stages().values())
        return cache_download_file(self.download_target, *download)


def _render_stage_tiles(preview_paths: Sequence[str], image_size: tuple[int, int]) -> Updates:
    """Return the refresh event's outputs. Stages without a preview yet get a placeholder."""
    tiles = (markup.render_tile(label, path) for label, path in zip_longest(TILE_LABELS, preview_paths))
    return markup.render_tile_grid(tiles, image_size), gr.skip(), *components.toggle_brush_panel(show_brush=False)


def _set_mask(read_mask: Callable[[str], Picture], state: PipelineSessionState, source: str) -> None:
    """Read a mask from `source`, a file path or the brush's value, and store it if it is valid for the input."""
    from models.restore.damage_mask import get_damage_mask

    with translate_user_errors():
        mask = read_mask(source)
        get_damage_mask(mask, state.require_picture())
    state.mask = mask


def _discard_mask(state: PipelineSessionState) -> None:
    state.set_picture(state.require_picture())
