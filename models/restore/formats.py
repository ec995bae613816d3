"""The export formats of a restoration: the lossless result, and its confidence map."""

from typing import TYPE_CHECKING, override

from models.formats import ExportFormat
from models.results import encode_png

if TYPE_CHECKING:
    from models.pictures import Picture
    from models.restore.result import Restoration


class NativeFormat(ExportFormat["Restoration"]):
    """The input's own bit depth, color space and pages: PNG if that can hold them, and otherwise TIFF."""

    @override
    def write(self, result: Restoration, picture: Picture | None = None) -> bytes:
        return result.native.to_bytes(self.get_suffix(result))

    @override
    def get_suffix(self, result: Restoration) -> str:
        return result.native.suffix


class ConfidenceMapFormat(ExportFormat["Restoration"]):
    @override
    def write(self, result: Restoration, picture: Picture | None = None) -> bytes:
        from models.restore.confidence_map import render_map_with_legend

        return encode_png(render_map_with_legend(result))


FORMATS: dict[str, ExportFormat[Restoration]] = {
    "result": NativeFormat(title="Lossless result", suffix=".png", tag="restored"),
    "map": ConfidenceMapFormat(title="Confidence map", suffix=".png", tag="map"),
}
