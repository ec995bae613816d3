"""Resampling from image coordinates to design coordinates."""

import numpy as np
from PIL import Image

from models.cut.selection.subject_mask import MAX_ASPECT_RATIO, Selection
from models.cut.units import DESIGN_SIZE_UNITS, NormalizedBox
from models.errors import UserError
from models.imaging.morphology import compute_bounding_box
from models.imaging.resampling import resize_array
from models.pictures import scale_size_to_fit

MARGIN_UNITS = 4


class SubjectCrop:
    """The subject's bounding box, scaled to `DESIGN_SIZE_UNITS` including a zero-padded margin.

    Attributes:
        size: (width, height) in design units, including the margin.
        normalized_box: The bounding box as fractions of the image's size.
    """

    def __init__(self, selection: Selection) -> None:
        self._box = compute_bounding_box(selection.mask)
        self._detection_box = selection.detection.box
        left, top, right, bottom = self._box
        box_size = (right - left, bottom - top)
        if max(box_size) > MAX_ASPECT_RATIO * min(box_size):
            raise UserError(
                f"{selection.name}: the subject is {max(box_size) / min(box_size):.1f} times as long as it is wide, "
                f"and the limit is {MAX_ASPECT_RATIO}"
            )
        self._content_size = scale_size_to_fit(box_size, DESIGN_SIZE_UNITS - 2 * MARGIN_UNITS)
        self.size = (self._content_size[0] + 2 * MARGIN_UNITS, self._content_size[1] + 2 * MARGIN_UNITS)
        image_height, image_width = selection.mask.shape
        self.normalized_box: NormalizedBox = (
            left / image_width,
            top / image_height,
            right / image_width,
            bottom / image_height,
        )

    def resample_image(self, array: np.ndarray, pixels_per_unit: int = 1) -> np.ndarray:
        """Crop, resize and pad a (height, width) array that covers the whole image. The result is float32."""
        left, top, right, bottom = self._box
        width, height = self._content_size
        resized = resize_array(array[top:bottom, left:right], (width * pixels_per_unit, height * pixels_per_unit))
        return np.pad(resized, MARGIN_UNITS * pixels_per_unit)

    def resample_detection(self, array: np.ndarray) -> np.ndarray:
        """Crop, resize and pad a float32 (height, width) array that covers the detection's box, to 1 px per unit."""
        left, top, right, bottom = self._detection_box
        scale = np.array(array.shape[::-1]) / (right - left, bottom - top)
        extent = ((np.reshape(self._box, (2, 2)) - (left, top)) * scale).ravel().tolist()
        image = Image.fromarray(array.copy())
        resized = image.transform(self._content_size, Image.Transform.EXTENT, extent, Image.Resampling.BILINEAR)
        return np.pad(np.asarray(resized), MARGIN_UNITS)
