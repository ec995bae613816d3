"""The names and contents of downloads, shared by the tabs and the HTTP endpoints."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from models.formats import ExportFormat
from models.io.files import create_zip_archive
from models.pictures import Picture

if TYPE_CHECKING:
    from models.combined_pipeline import PipelineStage

MAX_STEM_LENGTH = 50


class Download(NamedTuple):
    name: str
    content: bytes


def build_download_name(picture_name: str, ending: str) -> str:
    """Return `STEM-ending`, where STEM is the input's file name without its extension, truncated."""
    return f"{Path(picture_name).stem[:MAX_STEM_LENGTH]}-{ending}"


def export_result[ResultT](
    picture: Picture, result: ResultT, file_format: ExportFormat[ResultT], tag: str | None = None
) -> Download:
    """Encode the `result` of the input `picture` as `STEM-TAG.SUFFIX`. `tag` overrides `file_format.tag`."""
    name = build_download_name(picture.name, (tag or file_format.tag) + file_format.get_suffix(result))
    return Download(name, file_format.write(result, picture))


def export_stages(picture_name: str, stages: Iterable[PipelineStage]) -> Download:
    """Return a ZIP archive with the file of each stage of the combined pipeline."""
    files = {stage.name + stage.suffix: stage.encode_file() for stage in stages}
    return Download(build_download_name(picture_name, "stages.zip"), create_zip_archive(files))
