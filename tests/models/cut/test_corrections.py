"""Selection by pointing, the effects of any correction, and the base that several subjects share."""

import numpy as np
import pytest
import shapely
from PIL import ExifTags, Image, ImageOps

from models.cut.category_config import SubjectCategory
from models.cut.methods import TASK
from models.cut.options import CutOptions
from models.cut.selection.prompts import Prompt
from models.errors import UserError
from models.imaging.morphology import label_components
from models.pictures import Picture, read_picture

HORSE_BOX = (410, 230, 630, 410)
HORSE_POINT = "520,305"
PAGODA_POINT = "190,250"


@pytest.fixture(scope="module")
def horse_alpha(horse):
    left, top, right, bottom = HORSE_BOX
    alpha = Image.new("L", (640, 427))
    alpha.paste(ImageOps.invert(horse.rgb.convert("L")).resize((right - left, bottom - top)), HORSE_BOX)
    return alpha


@pytest.fixture(scope="module")
def scene(examples_directory, horse_alpha):
    """A horse with a cat's fur, beside a pagoda."""
    fur = read_picture(examples_directory / "cat.jpg").rgb.crop((120, 0, 260, 80)).resize(horse_alpha.size)
    return Picture("scene", Image.composite(fur, read_picture(examples_directory / "pagoda.jpg").rgb, horse_alpha))


def compute_iou(mask, alpha):
    expected_mask = np.asarray(alpha.resize(mask.shape[::-1])) > 127
    return (mask & expected_mask).sum() / (mask | expected_mask).sum()


@pytest.mark.parametrize(
    "points",
    [
        [HORSE_POINT],
        ["635,415,405,225"],
        [Prompt(((470, 305), (500, 305), (530, 305), (560, 305), (560, 150)))],
        [PAGODA_POINT, HORSE_POINT, f"drop:{PAGODA_POINT}"],
    ],
    ids=["click", "box", "stroke-with-stray-point", "drop"],
)
def test_points_select_whole_object_and_its_category(cut_pipeline, scene, horse_alpha, points):
    selection = cut_pipeline.select_subject(scene, CutOptions(), points=points)
    assert compute_iou(selection.mask, horse_alpha) > 0.8
    assert selection.category == SubjectCategory.ANIMAL
    assert not selection.has_several_subjects


def test_points_are_in_pixels_of_upright_file(cut_pipeline, scene, horse_alpha, tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    scene.rgb.resize((3840, 2562)).transpose(Image.Transpose.ROTATE_90).save(tmp_path / "large.jpg", exif=exif)
    picture = TASK.read_input(tmp_path / "large.jpg")
    assert picture.original_size == (3840, 2562)
    assert compute_iou(cut_pipeline.select_subject(picture, CutOptions(), points=["3120,1830"]).mask, horse_alpha) > 0.8


def test_dropping_only_object_is_error_but_has_preview(cut_pipeline, scene):
    points = [HORSE_POINT, f"drop:{HORSE_POINT}"]
    assert cut_pipeline.render_subject(scene, CutOptions(), None, points).width
    with pytest.raises(UserError, match="removes the whole subject"):
        cut_pipeline(scene, points=points)


def test_brush_recomputes_category_and_removes_slivers(cut_pipeline, scene, horse_alpha):
    pagoda_mask = cut_pipeline.select_subject(scene, CutOptions(), points=[PAGODA_POINT]).mask
    layer = Image.new("RGBA", scene.view.size)
    layer.paste("red", (0, 0, 400, 427))
    layer.paste((0, 0, 0, 0), (190, 0, 194, 427))
    layer.paste("lime", mask=horse_alpha)
    assert pagoda_mask[:, 190:194].any()
    selection = cut_pipeline.select_subject(scene, CutOptions(), Picture("strokes", layer), [PAGODA_POINT])
    assert not selection.mask[:, :400].any()
    assert selection.category == SubjectCategory.ANIMAL


def test_separate_subjects_share_base_unless_framed(cut_pipeline, scene):
    points = [PAGODA_POINT, HORSE_POINT]
    _, areas = label_components(cut_pipeline.select_subject(scene, CutOptions(), points=points).mask)
    assert np.count_nonzero(areas) >= 2
    cut = cut_pipeline(scene, points=points)
    width, height = cut.size_mm
    assert cut.paper.contains(shapely.box(0.05 * width, height - 1.5, 0.95 * width, height - 0.5))
    assert cut.report.thinnest_neck_mm >= CutOptions.min_width_mm
    assert cut_pipeline(scene, CutOptions(frame="round"), points=points).size_mm == pytest.approx((200, 200), rel=0.01)
