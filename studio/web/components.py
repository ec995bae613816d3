"""Gradio components, event bindings and JPEG previews that the tabs share."""

import io
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import gradio as gr
from gradio.components import Component
from gradio.events import Dependency
from PIL import Image

from models.errors import UserError
from models.pictures import Picture, read_picture, scale_size_to_fit
from studio.examples import EXAMPLES
from studio.web.handlers import PRIVATE_EVENT_OPTIONS, cache_download_file, translate_user_errors
from studio.web.theme import read_asset

type Update = dict[str, Any]
"""The return value of `gr.update` and `gr.skip`."""
type Updates = tuple[object, ...]
"""One value or `Update` for each output of an event."""

QUICK_EVENT_OPTIONS: dict[str, Any] = {
    "show_progress": "hidden",
    "concurrency_limit": 4,
    "trigger_mode": "multiple",
    **PRIVATE_EVENT_OPTIONS,
}
"""For handlers that run no model, and so bypass the model queue."""
UPLOAD_EVENT_OPTIONS: dict[str, Any] = QUICK_EVENT_OPTIONS | {"concurrency_id": "decoding", "concurrency_limit": 2}
"""For handlers that decode an uploaded file, which can take hundreds of megabytes."""
MIN_PREVIEW_SIZE = 768
MAX_PREVIEW_SIZE = 1280
"""Bounds of a preview's longer side, in pixels."""
PREVIEW_JPEG_QUALITY = 94
VALIDATION_IMAGE_SIZE = 64
"""An upload that is only being validated is decoded at this size, in pixels."""
_SAVE_FILE_SCRIPT = """file => {
    if (file) Object.assign(document.createElement("a"), {href: file.url, download: file.orig_name}).click();
}"""


def create_drop_zone(label: str, elem_id: str, **kwargs: Any) -> gr.File:
    """Create an image upload. `gr.Image` would decode it before the size checks, and cannot show HEIC or TIFF."""
    return gr.File(label=label, elem_id=elem_id, elem_classes="drop-zone", height=112, **kwargs)


def bind_upload(drop_zone: gr.File, handler: Callable[..., None], session_state: gr.State) -> Dependency:
    """Call `handler(state, path)` on each upload, and then clear `drop_zone` so that it accepts the next file."""
    event = drop_zone.upload(handler, [session_state, drop_zone], **UPLOAD_EVENT_OPTIONS)
    event.success(lambda: None, None, drop_zone, **QUICK_EVENT_OPTIONS)
    event.failure(lambda: None, None, drop_zone, **QUICK_EVENT_OPTIONS)
    return event


def bind_reference_upload(drop_zone: gr.File, preset_control: Component) -> Dependency:
    """Disable `preset_control` while `drop_zone` holds a style reference, and clear a file that cannot be decoded."""

    def validate_reference(path: str | None) -> Update:
        if path:
            with translate_user_errors():
                read_picture(path, VALIDATION_IMAGE_SIZE)
        return gr.update(interactive=not path)

    event = drop_zone.change(validate_reference, drop_zone, preset_control, **UPLOAD_EVENT_OPTIONS)
    event.failure(lambda: None, None, drop_zone, **QUICK_EVENT_OPTIONS)
    return event


def read_reference(path: str | None, max_size: int | None) -> Picture | None:
    """Read the file in a drop zone, with its longer side reduced to `max_size` pixels. Return None if there is none."""
    return read_picture(refresh_file_expiry(path), max_size) if path else None


def refresh_file_expiry(path: str) -> Path:
    """Update an upload's timestamp, so that Gradio's cache cleanup keeps it while it is in use."""
    try:
        os.utime(path)
    except FileNotFoundError as error:
        raise UserError(f"{Path(path).name}: the server no longer holds it. Remove it, and drop it in again") from error
    return Path(path)


def compute_preview_size(size: tuple[int, int], max_size: int) -> tuple[int, int]:
    """Scale (width, height) so that the longer side is at least `MIN_PREVIEW_SIZE`, but never above `max_size`."""
    return scale_size_to_fit(size, min(max_size, max(MIN_PREVIEW_SIZE, *size)))


def cache_preview(component: Component, image: Image.Image, max_size: int = MAX_PREVIEW_SIZE) -> str:
    """Write a JPEG preview to the cache of `component`, and return its path.

    JPEG encodes several times faster than PNG. Downloads are encoded separately, and are lossless.
    """
    preview = image.resize(compute_preview_size(image.size, max_size), Image.Resampling.BICUBIC, reducing_gap=2)
    buffer = io.BytesIO()
    preview.save(buffer, "JPEG", quality=PREVIEW_JPEG_QUALITY, subsampling=0)
    return cache_download_file(component, "preview.jpg", buffer.getvalue())


def cache_preview_pair(slider: gr.ImageSlider, before: Image.Image, after: Image.Image) -> tuple[str, str]:
    """Write previews of equal size for the two halves of `slider`, and return their paths."""
    max_size = max(compute_preview_size(after.size, MAX_PREVIEW_SIZE))
    if max(before.size) < max_size:
        before = before.resize(after.size, Image.Resampling.BICUBIC)
    return cache_preview(slider, before, max_size), cache_preview(slider, after, max_size)


def create_image_view(elem_id: str, visible: bool = True) -> gr.Image:
    return gr.Image(
        show_label=False,
        interactive=False,
        buttons=["fullscreen"],
        visible=visible,
        elem_id=elem_id,
        elem_classes="image-view",
    )


def create_gallery(label: str, elem_id: str, visible: bool = True) -> gr.Gallery:
    """Create a grid of selectable thumbnails."""
    return gr.Gallery(
        label=label,
        columns=4,
        allow_preview=False,
        interactive=False,
        buttons=[],
        format="png",
        object_fit="contain",
        visible=visible,
        elem_id=elem_id,
        elem_classes="thumbnail-grid",
    )


def create_tile_grid(elem_id: str, placeholder: str = "Waiting") -> gr.HTML:
    """Create the container for the markup of `render_tile_grid`, whose images zoom together."""
    return gr.HTML(
        f"<p class='tile-placeholder'>{placeholder}</p>",
        js_on_load=read_asset("linked-zoom.js"),
        padding=False,
        elem_id=elem_id,
    )


def bind_scroll_to_result(tab_name: str, event: Dependency) -> None:
    """Scroll the result column into view after `event`. On a phone, it is above the button that changed it."""
    event.success(None, js=f'() => document.querySelector("#{tab_name}-stage").scrollIntoView({{block: "nearest"}})')


def create_example_strip(tab_name: str, elem_id: str) -> gr.Gallery:
    return gr.Gallery(
        [str(path) for path in EXAMPLES[tab_name]],
        show_label=False,
        container=False,
        columns=6,
        allow_preview=False,
        interactive=False,
        buttons=[],
        object_fit="cover",
        elem_id=elem_id,
        elem_classes="examples",
    )


def create_image_slider(elem_id: str, position_percent: int = 50) -> gr.ImageSlider:
    """Create a before-and-after view, with its divider at `position_percent` of the width."""
    return gr.ImageSlider(
        show_label=False,
        format="png",
        slider_position=position_percent,
        max_height=640,
        buttons=["fullscreen"],
        interactive=False,
        elem_id=elem_id,
        elem_classes="before-after",
    )


def create_download_target() -> gr.File:
    """Create the hidden file component that `bind_download_button` passes its files through."""
    return gr.File(interactive=False, elem_classes="download-target")


def bind_download_button(
    button: gr.Button,
    handler: Callable[..., str],
    inputs: Sequence[Component],
    download_target: gr.File,
    **event_options: Any,
) -> None:
    """On a click, call `handler(*inputs)`, and make the browser save the file at the path that it returns."""
    event = button.click(handler, inputs, download_target, **event_options, **PRIVATE_EVENT_OPTIONS)
    event.success(None, download_target, js=_SAVE_FILE_SCRIPT)


def toggle_brush_panel(show_brush: bool) -> tuple[Update, Update]:
    """Return visibility updates for a tab's result panel and brush panel, in that order."""
    return gr.update(visible=not show_brush), gr.update(visible=show_brush)
