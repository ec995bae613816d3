"""The base class of export formats. Each task lists its own in `Task.formats`."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol, override

from PIL import Image

from models.results import encode_png

if TYPE_CHECKING:
    from models.pictures import Picture


@dataclass(frozen=True, kw_only=True)
class ExportFormat[ResultT](ABC):
    """A file format for a task's results. Subclasses import their encoder in `write`, to keep `--help` fast."""

    title: str
    suffix: str
    tag: str
    """Follows the input's stem in a download's name: `papercut` in `cat-papercut.svg`."""

    @abstractmethod
    def write(self, result: ResultT, picture: Picture | None = None) -> bytes:
        """Return the file content. `picture` is the input image, which only formats that copy its pixels require."""

    def get_suffix(self, result: ResultT) -> str:
        """Return the file extension for `result`. It is `suffix`, unless that container can't hold the result."""
        return self.suffix


class ImageResult(Protocol):
    @property
    def image(self) -> Image.Image: ...


@dataclass(frozen=True, kw_only=True)
class PngFormat(ExportFormat[ImageResult]):
    """The result's `image`, in its own mode."""

    suffix: str = ".png"

    @override
    def write(self, result: ImageResult, picture: Picture | None = None) -> bytes:
        return encode_png(result.image)
