"""A brush component: the browser records strokes as JSON polylines, and the server rasterizes them.

It replaces `gr.ImageEditor`, which keeps whatever a browser sends in memory, without a size limit.
"""

import uuid
from collections.abc import Mapping
from contextlib import suppress
from typing import Annotated, Literal

import gradio as gr
import numpy as np
from PIL import Image, ImageDraw
from pydantic import BaseModel, Field, ValidationError

from models.cut.selection.prompts import Prompt
from models.errors import UserError
from models.pictures import Picture
from models.segment.label_schemes import Color
from studio.web.components import Update, cache_preview, compute_preview_size
from studio.web.handlers import get_file_url
from studio.web.theme import read_asset

MAX_CANVAS_SIZE = 3072
"""The longer side, in pixels."""
MAX_COORDINATE = 10**5
"""A drag can leave the canvas, so coordinates may be negative or exceed its size."""
MAX_CLICK_EXTENT_FRACTION = 0.015
"""A shorter drag is a click. Relative to the canvas's longer side."""
STROKE_SAMPLE_POSITIONS = (0.1, 0.3, 0.5, 0.7, 0.9)
"""The points of a stroke that become its prompt, as fractions of its length."""
MIN_LOOP_AREA_FRACTION = 0.6
MAX_LOOP_GAP_FRACTION = 0.35
"""A stroke is a loop around an object if it encloses that much of its bounding box, and its ends are this close,
relative to the box's diagonal."""

type CanvasLength = Annotated[int, Field(ge=1, le=MAX_CANVAS_SIZE)]
type Coordinate = Annotated[int, Field(ge=-MAX_COORDINATE, le=MAX_COORDINATE)]
type BrushMode = Literal["object", "box", "brush"]


class Stroke(BaseModel):
    """A polyline with round caps, in canvas pixels."""

    mode: BrushMode = "brush"
    """An `object` or `box` stroke is a prompt, and is not painted. A box has its two corners as points."""
    color_index: int = Field(ge=0)
    width: int = Field(ge=1, le=2 * MAX_CANVAS_SIZE)
    points: list[tuple[Coordinate, Coordinate]] = Field(min_length=1)


class BrushCanvas(BaseModel):
    """The component's value, which assets/brush.js reads and writes."""

    id: str
    """The script discards its strokes when this changes."""
    image_url: str
    width: CanvasLength
    height: CanvasLength
    opacity: float
    palette: list[tuple[str, str]]
    """The label and the CSS color of each brush."""
    initial_mode: BrushMode | None = None
    """None hides the choice of modes, which leaves only the brush."""
    strokes: list[Stroke] = []


class Brush:
    """An HTML component whose value is a `BrushCanvas` as JSON. It triggers `input` when its prompts change."""

    def __init__(self, elem_id: str) -> None:
        self.html = gr.HTML(
            "",
            html_template='<div class="brush"></div>',
            js_on_load=read_asset("brush.js"),
            padding=False,
            elem_id=elem_id,
            preview_url="",
        )

    def create_canvas(
        self,
        image: Image.Image,
        palette: Mapping[str, Color],
        opacity: float = 0.6,
        initial_mode: BrushMode | None = None,
    ) -> str:
        """Return the component's value for an empty canvas over `image`. `palette` maps labels to RGB colors."""
        width, height = compute_preview_size(image.size, MAX_CANVAS_SIZE)
        return BrushCanvas(
            id=uuid.uuid4().hex,
            image_url=get_file_url(cache_preview(self.html, image, MAX_CANVAS_SIZE)),
            width=width,
            height=height,
            opacity=opacity,
            palette=[(label, f"rgb{color}") for label, color in palette.items()],
            initial_mode=initial_mode,
        ).model_dump_json()

    def create_preview_update(self, image: Image.Image | None = None) -> Update:
        """Return the response to `input`, which replaces the image under the strokes unless `image` is None.

        It does not set the value, which would discard the strokes that were drawn in the meantime.
        """
        url = get_file_url(cache_preview(self.html, image, MAX_CANVAS_SIZE)) if image else ""
        return gr.update(preview_url=f"{url}#{uuid.uuid4().hex}")  # The fragment makes every response a change.


def rasterize_strokes(canvas_json: str | None, palette: Mapping[str, Color]) -> Picture | None:
    """Draw the strokes on a transparent RGBA layer of the canvas's size. Return None if the layer stays empty."""
    if not canvas_json:
        return None
    colors = list(palette.values())
    canvas = _parse_canvas(canvas_json, len(colors))
    layer = Image.new("RGBA", (canvas.width, canvas.height))
    draw = ImageDraw.Draw(layer)
    for stroke in canvas.strokes:
        if stroke.mode == "brush":
            color = colors[stroke.color_index]
            draw.line(stroke.points, color, stroke.width, joint="curve")
            for endpoint in (stroke.points[0], stroke.points[-1]):
                draw.circle(endpoint, stroke.width / 2, color)
    return Picture("the brush's strokes", layer) if layer.getbbox() else None


def extract_prompts(canvas_json: str | None, image_size: tuple[int, int]) -> tuple[Prompt, ...]:
    """Return the `object` and `box` strokes in pixels of `image_size`. The first color keeps, and the second drops."""
    if not canvas_json:
        return ()
    canvas = _parse_canvas(canvas_json, color_count=2)
    canvas_size = np.array([canvas.width, canvas.height])
    prompts = []
    for stroke in canvas.strokes:
        if stroke.mode != "brush":
            points, is_box = _simplify_stroke(
                np.clip(stroke.points, 0, canvas_size - 1), stroke.mode, max(canvas.width, canvas.height)
            )
            image_points = tuple((x, y) for x, y in ((points + 0.5) / canvas_size * image_size).tolist())
            prompts.append(Prompt(image_points, is_box=is_box, is_drop=stroke.color_index == 1))
    return tuple(prompts)


def _simplify_stroke(points: np.ndarray, mode: BrushMode, canvas_length: int) -> tuple[np.ndarray, bool]:
    """Return a click's point, a box's or a loop's two corners, or samples of a stroke; and whether they are corners."""
    corners = np.array([points.min(0), points.max(0)])
    extents = corners[1] - corners[0]
    is_long = extents > MAX_CLICK_EXTENT_FRACTION * canvas_length
    if not is_long.any():
        return points[:1], False
    x, y = points.T
    enclosed_area = abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2
    is_closed = np.linalg.norm(points[-1] - points[0]) < MAX_LOOP_GAP_FRACTION * np.linalg.norm(extents)
    is_loop = is_closed and enclosed_area > MIN_LOOP_AREA_FRACTION * extents.prod()
    if is_long.all() and (mode == "box" or is_loop):
        return corners, True
    lengths = np.r_[0, np.linalg.norm(np.diff(points, axis=0), axis=1).cumsum()]
    sample_lengths = lengths[-1] * np.array(STROKE_SAMPLE_POSITIONS)
    return np.column_stack([np.interp(sample_lengths, lengths, x), np.interp(sample_lengths, lengths, y)]), False


def _parse_canvas(canvas_json: str, color_count: int) -> BrushCanvas:
    with suppress(ValidationError):
        canvas = BrushCanvas.model_validate_json(canvas_json)
        if all(stroke.color_index < color_count for stroke in canvas.strokes):
            return canvas
    raise UserError("the brush's strokes can't be read: open the brush again")
