"""The segmentation task's registry entries and predictor protocol."""

from typing import TYPE_CHECKING, Any, Protocol

from models.methods import Method, Task
from models.segment.formats import FORMATS
from models.segment.options import SegmentOptions

if TYPE_CHECKING:
    from models.pictures import Picture
    from models.segment.result import Segmentation


class SegmentPredictor(Protocol):
    def __call__(
        self,
        picture: Picture,
        options: Any,
        conditioning_image: Picture | None,
        correction: Picture | None = None,
        /,
    ) -> Segmentation:
        """Classify each pixel. `conditioning_image` is unused. Only a product takes `correction`, a brush layer."""


TASK: Task[Segmentation] = Task(
    name="segment", title="Segment", formats=FORMATS, default_format="mask", has_label_output=True
)
METHODS: list[Method[SegmentPredictor]] = [
    Method(
        task="segment",
        name="heritage",
        title="Heritage segmenter",
        provenance="An MLP decoder on frozen DINOv2, and an outliner, trained here on model-labelled masks.",
        options=SegmentOptions,
        factory="models.segment.pipeline:load_pipeline",
        weights=("segment", "outliner"),
    ),
    Method(
        task="segment",
        name="segformer",
        title="Compact SegFormer",
        provenance="The papers' SegFormer with narrower layers, trained here from random weights.",
        options=SegmentOptions,
        factory="models.segment.pipeline:load_segformer",
        weights=("segformer",),
        role="baseline",
    ),
]
