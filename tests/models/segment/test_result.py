import pytest
from PIL import Image

from models.errors import UserError
from models.pictures import Picture
from models.segment.label_schemes import MOTIF


@pytest.fixture
def stroke_layer():
    layer = Image.new("RGBA", (200, 200))
    layer.paste((*MOTIF.colors[3], 255), (100, 100, 140, 130))
    return layer


def test_apply_correction_assigns_class_of_stroke_color(cloth_segmentation, stroke_layer):
    corrected = cloth_segmentation.apply_correction(Picture("strokes", stroke_layer)).classes
    assert (corrected[400:520, 400:560] == 3).all()
    assert (corrected[:399] == cloth_segmentation.classes[:399]).all()


def test_apply_correction_rejects_other_aspect_ratio(cloth_segmentation, stroke_layer):
    with pytest.raises(UserError, match="another shape"):
        cloth_segmentation.apply_correction(Picture("strokes", stroke_layer.resize((200, 100))))
