"""The Stylize tab: texture transfer onto a pattern or a painted label map, with seed variations."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any, NamedTuple, override

import gradio as gr
from PIL import Image

from models.errors import UserError
from models.options import MAX_SEED
from models.pictures import Picture
from models.registry import find_method
from models.results import Rendered
from models.segment.label_schemes import MOTIF
from models.stylize.methods import TASK
from models.stylize.options import StylizeOptions
from studio.tabs.base import ImageTab
from studio.tabs.segment import build_brush_palette
from studio.web import components
from studio.web.brush import Brush, rasterize_strokes
from studio.web.components import QUICK_EVENT_OPTIONS, Update, Updates
from studio.web.controls import create_task_control, get_commit_events
from studio.web.downloads import build_download_name, export_result
from studio.web.handlers import MODEL_EVENT_OPTIONS, PRIVATE_EVENT_OPTIONS, cache_download_file, translate_user_errors
from studio.web.model_cache import load_predictor
from studio.web.sessions import SessionState

METHOD = find_method("stylize")
LABEL_MAP_NAME = "painted-map.png"
LABEL_MAP_SIZE = (768, 768)
LABEL_MAP_NOTICE = "Read as a label map, since it has only the classes' colours."
BRUSH_PALETTE = build_brush_palette("motif")
VARIATION_TONES = ("kept", "swapped", "kept", "swapped")
"""The `tones` option of each variation that one click adds."""
MAX_VARIATIONS = 12
THUMBNAIL_SIZE = 640
"""The longer side of a variation, and of one tile of the tiling preview, in pixels."""
TILING_COLUMN_COUNT = 3
TILING_ROW_COUNT = 2


@dataclass(frozen=True)
class StylizeRequest:
    """The values of the tab's inputs."""

    style_path: str | None
    class_style_paths: dict[str, str]
    """By class name."""
    options: StylizeOptions

    def replace_options(self, **changes: Any) -> StylizeRequest:
        return replace(self, options=replace(self.options, **changes))


class Variation(NamedTuple):
    preview_path: str
    options: StylizeOptions


class StylizeSessionState(SessionState):
    variations: tuple[Variation, ...] = ()
    variation_key: StylizeRequest | None = None
    """The request that `variations` derive from, with the default seed and tones."""
    variation_tones: str | None = None
    """The `tones` value that selecting a variation set. It is reverted when the variations are discarded."""
    is_brush_open = False

    @override
    def set_picture(self, picture: Picture) -> None:
        self.picture = Picture(picture.name, picture.view, picture.native)
        self.variations = ()
        self.is_brush_open = False

    def discard_stale_variations(self, request: StylizeRequest) -> None:
        """Discard the variations if `request` differs from theirs in more than the seed and tones."""
        key = request.replace_options(seed=StylizeOptions.seed, tones=StylizeOptions.tones)
        if key != self.variation_key:
            self.variations = ()
        self.variation_key = key


class StylizeTab(ImageTab[StylizeSessionState]):
    name = "stylize"
    title = "Stylize"
    upload_label = "Your pattern, sketch or label map"

    def __init__(self) -> None:
        super().__init__(StylizeSessionState())
        self.bind_examples()

    @override
    def build_result_panel(self) -> None:
        with gr.Column() as self.result_panel:
            self.image_slider = components.create_image_slider("stylize-slider", position_percent=12)
            self.notice = gr.HTML(padding=False, elem_classes="hint")
            self.tiling_view = components.create_image_view("repeat", visible=False)
            with gr.Row(elem_classes=["downloads", "two-columns"]):
                self.download_button = gr.Button("Result as PNG", size="md")
                self.variations_button = gr.Button("Show variations", size="md", elem_classes="no-icon")
            self.variation_gallery = components.create_gallery("Variations", "variations", visible=False)
        with gr.Column(visible=False) as self.brush_panel:
            gr.Markdown("Paint where each kind of motif goes. The shapes are filled with ornament.")
            self.brush = Brush("stylize-brush")
            with gr.Row():
                self.apply_button = gr.Button("Draw it", variant="primary")
                self.close_brush_button = gr.Button("Back to the result")

    @override
    def build_controls(self) -> None:
        create_control = partial(create_task_control, TASK.name)
        self.open_brush_button = gr.Button("Paint a map with class brushes", size="md")
        self.controls = {
            "preset": create_control("preset", elem_classes="swatches"),
            "strength": create_control("strength"),
        }
        with gr.Accordion("Use a picture as the style", open=False):
            self.style_upload = components.create_drop_zone("Cloth, ware or a painting", "stylize-style")
        with gr.Accordion("A style for each class", open=False):
            self.class_style_uploads = {}
            for name in MOTIF.classes:
                self.controls[name] = create_control(name, elem_classes="compact", info=None)
                self.class_style_uploads[name] = components.create_drop_zone("Or a picture", f"{name}-style")
        with gr.Accordion("Repeat, grain and seed", open=False):
            self.controls |= {name: create_control(name) for name in ("edges", "grain", "tones", "read_as", "seed")}

    @override
    def bind_events(self) -> None:
        state = self.session_state
        # `_parse_request` depends on this order.
        inputs = [self.style_upload, *self.class_style_uploads.values(), *self.controls.values()]
        panels = [self.result_panel, self.brush_panel]
        self.refresh_event = self.build_event_options(
            self._render_result,
            inputs,
            [self.image_slider, self.notice, self.tiling_view, self.variation_gallery, self.controls["tones"], *panels],
            progress_on=self.image_slider,
        )
        gr.on(get_commit_events(self.controls.values()), **self.refresh_event)
        self.bind_refresh(components.bind_reference_upload(self.style_upload, self.controls["preset"]))
        for class_name, upload in self.class_style_uploads.items():
            self.bind_refresh(components.bind_reference_upload(upload, self.controls[class_name]))

        open_brush_event = self.open_brush_button.click(
            self._open_brush, state, [self.brush.html, *panels], **QUICK_EVENT_OPTIONS
        )
        components.bind_scroll_to_result(self.name, open_brush_event)
        self.bind_refresh(self.apply_button.click(_apply_strokes, [state, self.brush.html], **QUICK_EVENT_OPTIONS))
        self.bind_refresh(self.close_brush_button.click(_close_brush, state, **QUICK_EVENT_OPTIONS))

        self.variations_button.click(
            self._add_variations,
            [state, *inputs],
            self.variation_gallery,
            **MODEL_EVENT_OPTIONS,
            **PRIVATE_EVENT_OPTIONS,
        )
        select_event = self.variation_gallery.select(
            _select_variation, state, [self.controls["seed"], self.controls["tones"]], **QUICK_EVENT_OPTIONS
        )
        self.bind_refresh(select_event)
        components.bind_download_button(
            self.download_button, self._export_file, [state, *inputs], self.download_target, **MODEL_EVENT_OPTIONS
        )

    @override
    def get_result(self, state: StylizeSessionState, *values: Any) -> Picture:
        picture = state.require_picture()
        result = _run_stylization(picture, self._parse_request(values))
        return Picture(build_download_name(picture.name, "stylized.png"), result.image)

    def _parse_request(self, values: tuple[Any, ...]) -> StylizeRequest:
        style_path, *class_paths = values[: -len(self.controls)]
        option_values = values[-len(self.controls) :]
        with translate_user_errors():
            options = StylizeOptions(**dict(zip(self.controls, option_values, strict=True)))
        class_style_paths = {name: path for name, path in zip(MOTIF.classes, class_paths, strict=True) if path}
        return StylizeRequest(style_path, class_style_paths, options)

    def _render_result(self, state: StylizeSessionState, *values: Any) -> Updates | Update:
        if state.is_brush_open:  # Changing a control must not discard unapplied strokes.
            return gr.skip()
        request = self._parse_request(values)
        state.discard_stale_variations(request)
        picture = state.require_picture()
        tones_update: str | Update = gr.skip()
        if state.variation_tones and not state.variations:
            if request.options.tones == state.variation_tones:
                tones_update = StylizeOptions.tones
                request = request.replace_options(tones=StylizeOptions.tones)
            state.variation_tones = None
        image = _run_stylization(picture, request).image
        from models.stylize.label_maps import is_label_map

        is_detected_label_map = request.options.read_as == "auto" and is_label_map(picture)
        is_seamless = request.options.edges == "seamless"
        tiling_path = components.cache_preview(self.tiling_view, _tile_image(image)) if is_seamless else None
        return (
            components.cache_preview_pair(self.image_slider, picture.rgb, image),
            f"<p>{LABEL_MAP_NOTICE}</p>" if is_detected_label_map else "",
            gr.update(value=tiling_path, visible=is_seamless),
            gr.skip() if state.variations else gr.update(value=None, visible=False),
            tones_update,
            *components.toggle_brush_panel(show_brush=False),
        )

    def _add_variations(self, state: StylizeSessionState, *values: Any) -> Update:
        """Stylize with the next unused seeds, and return the gallery of the last `MAX_VARIATIONS` results."""
        picture = state.require_picture()
        request = self._parse_request(values)
        state.discard_stale_variations(request)
        variations = list(state.variations)
        last_seed = max([request.options.seed, *(variation.options.seed for variation in variations)])
        for seed, tones in enumerate(VARIATION_TONES, start=last_seed + 1):
            varied_request = request.replace_options(seed=seed % (MAX_SEED + 1), tones=tones)
            image = _run_stylization(picture, varied_request).image
            preview_path = components.cache_preview(self.variation_gallery, image, THUMBNAIL_SIZE)
            variations.append(Variation(preview_path, varied_request.options))
        state.variations = tuple(variations[-MAX_VARIATIONS:])
        items = [(variation.preview_path, f"Seed {variation.options.seed}") for variation in state.variations]
        return gr.update(value=items, visible=True)

    def _open_brush(self, state: StylizeSessionState) -> Updates:
        state.is_brush_open = True
        canvas = self.brush.create_canvas(_get_label_map(state), BRUSH_PALETTE, opacity=1)
        return canvas, *components.toggle_brush_panel(show_brush=True)

    def _export_file(self, state: StylizeSessionState, *values: Any) -> str:
        picture = state.require_picture()
        result = _run_stylization(picture, self._parse_request(values))
        return cache_download_file(self.download_target, *export_result(picture, result, TASK.formats["png"]))


def _run_stylization(picture: Picture, request: StylizeRequest) -> Rendered:
    with translate_user_errors():
        style = components.read_reference(request.style_path, TASK.max_conditioning_size)
        class_styles = {
            name: class_style
            for name, path in request.class_style_paths.items()
            if (class_style := components.read_reference(path, TASK.max_conditioning_size))
        }
        return load_predictor(METHOD)(picture, request.options, style, class_styles)


def _get_label_map(state: StylizeSessionState) -> Image.Image:
    """Return the input if it is a painted label map, so that painting can continue, or else an empty map."""
    picture = state.picture
    if picture and picture.name == LABEL_MAP_NAME and picture.view.size == LABEL_MAP_SIZE:
        return picture.rgb
    return Image.new("RGB", LABEL_MAP_SIZE)


def _apply_strokes(state: StylizeSessionState, canvas_json: str | None) -> None:
    """Paint the strokes onto the label map, and make it the input."""
    label_map = _get_label_map(state).copy()
    with translate_user_errors():
        if layer := rasterize_strokes(canvas_json, BRUSH_PALETTE):
            label_map.paste(layer.view, mask=layer.view)
        if not label_map.getbbox():
            raise UserError("the map is empty: paint a motif first")
    state.set_picture(Picture(LABEL_MAP_NAME, label_map))


def _close_brush(state: StylizeSessionState) -> None:
    state.is_brush_open = False


def _select_variation(state: StylizeSessionState, selection: gr.SelectData) -> tuple[int, str] | Update:
    """Return the selected variation's values for the seed and tones controls."""
    if selection.index >= len(state.variations):
        return gr.skip()
    options = state.variations[selection.index].options
    state.variation_tones = options.tones
    return options.seed, options.tones


def _tile_image(image: Image.Image) -> Image.Image:
    """Repeat a thumbnail of `image` in a grid, to show that it tiles without seams."""
    tile = Picture("", image).downsample_to(THUMBNAIL_SIZE).view
    tiling = Image.new("RGB", (TILING_COLUMN_COUNT * tile.width, TILING_ROW_COUNT * tile.height))
    for row, column in product(range(TILING_ROW_COUNT), range(TILING_COLUMN_COUNT)):
        tiling.paste(tile, (column * tile.width, row * tile.height))
    return tiling
