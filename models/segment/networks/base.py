"""The interface of the segmentation architectures."""

from torch import Tensor, nn

FEATURE_STRIDES = (4, 8, 16, 32)
"""The downsampling factors of the four feature levels that every architecture returns."""

type LogitsAndFeatures = tuple[list[Tensor], list[Tensor]]
"""The fields of `SegmentationOutput`."""


class SegmentationArchitecture(nn.Module):
    """A module whose `forward` takes (batch, 3, height, width) images in [-1, 1], and returns `LogitsAndFeatures`."""

    size_multiple = 32
    """The input's height and width must be multiples of this."""
    level_widths: tuple[int, ...]
    """The channel counts of the features at `FEATURE_STRIDES`."""

    def load_pretrained_encoder(self) -> str:
        """Load pretrained encoder weights if there are any. Return their source for the model card, or "none"."""
        return "none"
