import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps

from models.cut.category_config import CATEGORY_CONFIGS, SubjectCategory
from models.cut.geometry.shapes import create_circle, fill_polygons
from models.cut.options import CutOptions
from models.cut.selection.plain_background import detect_shadow, extract_plain_foreground
from models.errors import UserError
from models.imaging.filters import apply_gaussian_blur
from models.imaging.morphology import compute_bounding_box
from models.pictures import Picture, read_picture
from models.subject.head import HEAD_CATEGORIES


def test_subject_category_covers_head_categories_and_configs():
    assert set(HEAD_CATEGORIES) <= set(SubjectCategory)
    assert set(CATEGORY_CONFIGS) == set(SubjectCategory)


def test_select_subject_segments_subject_on_cluttered_background(cut_pipeline, examples_directory, horse):
    alpha = ImageOps.invert(horse.rgb.convert("L"))
    fur = read_picture(examples_directory / "cat.jpg").rgb.crop((120, 0, 260, 80)).resize(alpha.size)
    background = read_picture(examples_directory / "pagoda.jpg").rgb.crop((400, 130, 640, 427)).resize(alpha.size)
    mask = cut_pipeline.select_subject(Picture("horse", Image.composite(fur, background, alpha)), CutOptions()).mask
    expected_mask = np.asarray(alpha.resize(mask.shape[::-1])) > 127
    assert (mask & expected_mask).sum() / (mask | expected_mask).sum() > 0.85


def test_select_subject_does_not_classify_patterned_coat_as_line_art(cut_pipeline, horse):
    image = horse.rgb.resize((1000, 820))
    for offset in range(0, 1000, 16):
        ImageDraw.Draw(image).line((offset, 0, offset, 820, 0, 820, 0, offset, 1000, offset), fill="white", width=2)
    assert cut_pipeline.select_subject(Picture("patterned", image), CutOptions()).category == SubjectCategory.ANIMAL


def test_select_subject_flattens_building_base(cut_pipeline, examples_directory):
    mask = cut_pipeline.select_subject(read_picture(examples_directory / "pagoda.jpg"), CutOptions()).mask
    left, _, right, bottom = compute_bounding_box(mask)
    assert mask[bottom - 1].sum() > 0.7 * (right - left)


def test_select_subject_reports_aspect_ratio_above_limit(cut_pipeline):
    with pytest.raises(UserError, match=r"strip\.png: the picture is 40\.0 times as long .* the limit is 30"):
        cut_pipeline.select_subject(Picture("strip.png", Image.new("RGB", (1200, 30))), CutOptions())


def test_correction_removes_and_adds_only_painted_regions(cut_pipeline, horse):
    layer = Image.new("RGBA", (200, 164))
    ImageDraw.Draw(layer).rectangle((150, 0, 200, 60), "#dc2626")
    ImageDraw.Draw(layer).rectangle((60, 10, 90, 60), "#16a34a")

    def select_mask(correction):
        mask = cut_pipeline.select_subject(horse, CutOptions(), correction).mask
        return np.asarray(Image.fromarray(mask).resize(layer.size))

    original = select_mask(None)
    corrected = select_mask(Picture("strokes", layer))
    assert original[:58, 152:].any()
    assert not corrected[:58, 152:].any()
    assert not original[12:58, 62:88].all()
    assert corrected[12:58, 62:88].all()
    assert np.array_equal(original[70:], corrected[70:])


def test_correction_rejects_layer_of_other_aspect_ratio(cut_pipeline, horse):
    with pytest.raises(UserError, match="another shape"):
        cut_pipeline(horse, correction=Picture("strokes", Image.new("RGBA", (100, 164))))


def test_detect_shadow_marks_soft_shadow_but_not_leaf():
    darkening = np.zeros((700, 900), np.float32)
    fill_polygons(darkening, [create_circle(610 + 300j, 110)], 190, scale=1)
    flower_mask = np.zeros((700, 900), bool)
    fill_polygons(flower_mask, [create_circle(430 + 330j, 150)], 1, scale=1)
    image = Image.fromarray((255 - apply_gaussian_blur(darkening, 25)).astype(np.uint8)).convert("RGB")
    ImageDraw.Draw(image).ellipse((110, 280, 330, 370), fill=(30, 90, 30))
    image.paste("red", mask=Image.fromarray(flower_mask))
    shadow_mask = detect_shadow(extract_plain_foreground(image), flower_mask)
    assert shadow_mask[300, 660]
    assert not shadow_mask[325, 160]
