"""The complete SegCycle-SPADE pipeline: segmentation, inpainting and stylization of a damaged pattern."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from PIL import Image

from models.formats import ExportFormat
from models.options import Options
from models.pictures import Picture
from models.restore import methods as restore_methods
from models.restore.baselines import load_telea
from models.results import Rendered
from models.segment import methods as segment_methods
from models.segment.overlay import render_overlay
from models.stylize import methods as stylize_methods

if TYPE_CHECKING:
    from models.restore.pipeline import RestorationPipeline
    from models.segment.pipeline import SegmentationPipeline


class PipelineStage(NamedTuple):
    name: str
    preview: Image.Image
    suffix: str
    encode_file: Callable[[], bytes]
    """Returns the stage's file: the class mask, the lossless restoration or the stylized image."""
    summary: str


def run_combined_pipeline(
    picture: Picture,
    mask: Picture | None,
    *,
    load_segmenter: Callable[[], SegmentationPipeline],
    load_restorer: Callable[[], RestorationPipeline],
    stylize_picture: Callable[[Picture], Rendered],
) -> Iterator[PipelineStage]:
    """Yield the stages `segmented`, `restored` and `stylized`, each as soon as it is computed.

    Args:
        picture: The damaged pattern.
        mask: White where `picture` is damaged.
        load_segmenter: Returns the segmentation predictor. It is called only when its stage starts.
        load_restorer: The same for the restoration predictor.
        stylize_picture: Stylizes the restored picture.
    """
    # Telea inpainting comes first, or the damage itself would be classified as a motif.
    prefilled_picture = load_telea(None)(picture, Options(), mask).repaired
    segmentation = load_segmenter()(prefilled_picture)
    overlay = render_overlay(picture.rgb, segmentation)
    yield _create_stage("segmented", overlay, segmentation, segment_methods.TASK.formats["mask"], segmentation.report)

    restoration = load_restorer()(picture, Options(), mask)
    restored_picture = restoration.repaired
    restore_format = restore_methods.TASK.formats["result"]
    yield _create_stage("restored", restored_picture.rgb, restoration, restore_format, restoration.report)

    stylized = stylize_picture(restored_picture)
    yield _create_stage("stylized", stylized.image, stylized, stylize_methods.TASK.formats["png"], stylized.report)


def _create_stage[ResultT](
    name: str, preview: Image.Image, result: ResultT, file_format: ExportFormat[ResultT], report: object
) -> PipelineStage:
    return PipelineStage(
        name=name,
        preview=preview,
        suffix=file_format.get_suffix(result),
        encode_file=partial(file_format.write, result),
        summary=str(report),
    )
