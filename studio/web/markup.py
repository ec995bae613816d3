"""HTML fragments for the tabs. All user-supplied text is escaped."""

import base64
import html
from collections.abc import Iterable, Mapping

from PIL import Image

from models.results import encode_png
from models.segment.label_schemes import Color
from studio.web.handlers import get_file_url

MIN_TILE_ASPECT_RATIO = 0.6
MAX_TILE_ASPECT_RATIO = 2.5


def render_tile_grid(tiles: Iterable[str], image_size: tuple[int, int]) -> str:
    """Arrange the results of `render_tile` in cells with the clamped aspect ratio of `image_size` (width, height)."""
    width, height = image_size
    aspect_ratio = min(MAX_TILE_ASPECT_RATIO, max(MIN_TILE_ASPECT_RATIO, width / height))
    return f'<div class="tiles" style="--aspect-ratio: {aspect_ratio:.4f}">{"".join(tiles)}</div>'


def render_tile(
    label: str,
    image_path: str | None,
    *,
    placeholder: str = "Waiting",
    zoomable: bool = True,
    footer_html: str = "",
    translate_label: bool = True,
) -> str:
    """Render a captioned image.

    Args:
        image_path: A file in Gradio's cache, or None to show `placeholder`.
        zoomable: Whether the image follows the grid's linked zoom.
        footer_html: Inserted below the caption, without escaping.
        translate_label: False for a label that the user supplied, such as a file name.
    """
    if image_path:
        image = f'<img src="{get_file_url(image_path)}" alt="{escape_text(label)}">'
        content = f'<button class="{"zoomable" if zoomable else "unzoomable"}" title="Zoom">{image}</button>'
    else:
        content = f'<p class="tile-placeholder">{escape_text(placeholder)}</p>'
    caption_tag = "<figcaption>" if translate_label else '<figcaption translate="no">'
    return f"<figure>{content}{caption_tag}{escape_text(label)}</figcaption>{footer_html}</figure>"


def render_metric_list(metrics: Mapping[str, object]) -> str:
    """Render labels and formatted values as a description list."""
    items = (f"<div><dt>{escape_text(name)}</dt><dd>{escape_text(value)}</dd></div>" for name, value in metrics.items())
    return f"<dl>{''.join(items)}</dl>"


def render_legend(entries: Iterable[tuple[Color, str]]) -> str:
    """Render one line for each RGB color and its label."""
    return "".join(
        f'<p><span class="legend-key" style="color: rgb{color}">■</span>{escape_text(label)}</p>'
        for color, label in entries
    )


def render_hint(text: str) -> str:
    return f'<p class="hint">{escape_text(text)}</p>'


def escape_text(value: object) -> str:
    """Escape `value` for use as text or as an attribute in a `gr.HTML`."""
    return escape_template(html.escape(str(value)))


def escape_template(markup: str) -> str:
    """Escape braces, which `gr.HTML` would evaluate as template syntax."""
    return markup.replace("{", "&#123;").replace("}", "&#125;")


def encode_data_url(image: Image.Image) -> str:
    return f"data:image/png;base64,{base64.b64encode(encode_png(image)).decode()}"
