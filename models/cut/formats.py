"""The export formats of a paper-cut: PNG, SVG, PDF and DXF."""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING, override

from models.errors import UserError
from models.formats import ExportFormat
from models.results import Rendered, encode_png

if TYPE_CHECKING:
    from models.cut.result import PaperCut
    from models.pictures import Picture

type CutResult = PaperCut | Rendered
"""Only the default method returns geometry. The baselines return a raster image."""


@dataclass(frozen=True, kw_only=True)
class CutFormat(ExportFormat[CutResult]):
    tag: str = "papercut"
    writer: str
    """`module:callable`, which encodes a `PaperCut`. It is imported on first use."""

    @override
    def write(self, result: CutResult, picture: Picture | None = None) -> bytes:
        if not isinstance(result, Rendered):
            return resolve_name(self.writer)(result)
        if self is not FORMATS["png"]:
            raise UserError(
                f"the format {self.title!r} needs cut geometry, but this method returns an image, "
                "so its only format is png"
            )
        return encode_png(result.image)


FORMATS = {
    "png": CutFormat(title="PNG on paper", suffix=".png", writer="models.cut.export.writers:encode_textured_png"),
    "png-transparent": CutFormat(
        title="PNG, transparent", suffix=".png", writer="models.cut.export.writers:encode_transparent_png"
    ),
    "svg": CutFormat(title="SVG for a blade", suffix=".svg", writer="models.cut.export.writers:encode_blade_svg"),
    "svg-laser": CutFormat(title="SVG for a laser", suffix=".svg", writer="models.cut.export.writers:encode_laser_svg"),
    "pdf": CutFormat(title="PDF", suffix=".pdf", writer="models.cut.export.writers:encode_pdf"),
    "dxf": CutFormat(title="DXF", suffix=".dxf", writer="models.cut.export.writers:encode_dxf"),
}
