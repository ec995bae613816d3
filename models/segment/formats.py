"""The export formats of a segmentation: the class mask, and ZIP archives of the extracted motifs."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, override

from models.formats import ExportFormat, PngFormat
from models.io.files import create_zip_archive

if TYPE_CHECKING:
    from models.pictures import Picture
    from models.segment.result import Segmentation


@dataclass(frozen=True, kw_only=True)
class MotifArchiveFormat(ExportFormat["Segmentation"]):
    """A ZIP archive with one file for each motif."""

    suffix: str = ".zip"
    tag: str = "motifs"
    motif_format: Literal["png", "svg"]

    def encode_motifs(self, result: Segmentation, picture: Picture) -> Iterator[tuple[str, bytes]]:
        """Extract the motifs of `picture`, and return an iterator that encodes each as (file name, content)."""
        from models.segment.motif_extraction import extract_motifs

        motifs = extract_motifs(picture, result)
        return ((f"{motif.name}.{self.motif_format}", motif.to_file(self.motif_format)) for motif in motifs)

    @override
    def write(self, result: Segmentation, picture: Picture | None = None) -> bytes:
        if picture is None:
            raise TypeError("picture is None, but the motifs are extracted from its pixels")
        return create_zip_archive(dict(self.encode_motifs(result, picture)))


MOTIF_FORMATS = {
    "png": MotifArchiveFormat(title="Motifs as PNG", motif_format="png"),
    "svg": MotifArchiveFormat(title="Motifs as SVG", motif_format="svg"),
}
FORMATS: dict[str, ExportFormat[Segmentation]] = {"mask": PngFormat(title="Class mask", tag="classes"), **MOTIF_FORMATS}
