from itertools import combinations

import numpy as np
import pytest
import shapely
from PIL import ExifTags, Image, ImageDraw, ImageOps
from shapely import affinity

from models.cut.options import PRESET_NAMES, CutOptions
from models.cut.style.presets import PRESETS
from models.errors import UserError
from models.pictures import Picture, read_picture


def get_silhouette(cut):
    return shapely.Polygon(cut.paper.exterior)


def compute_iou(first, second):
    return first.intersection(second).area / first.union(second).area


def compute_hole_fraction(cut):
    return 1 - cut.paper.area / get_silhouette(cut).area


def draw_concentric_rings(ring_count):
    image = Image.new("RGB", (700, 700), "white")
    for index in range(ring_count):
        ImageDraw.Draw(image).circle((350, 350), 320 - 55 * index, outline="black", width=9)
    return Picture("rings", image)


@pytest.mark.parametrize("name", ["astronaut.jpg", "cat.jpg", "coffee.jpg", "dahlia.jpg", "horse.png", "pagoda.jpg"])
def test_pipeline_cuts_example_as_one_piece_with_holes(cut_pipeline, examples_directory, name):
    cut = cut_pipeline(read_picture(examples_directory / name))
    assert cut.paper.is_valid
    assert cut.report.pieces == 1
    assert cut.report.width_mm == 200
    assert cut.report.thinnest_neck_mm >= 0.8
    assert 0.15 < compute_hole_fraction(cut) < 0.65


def test_pipeline_applies_exif_orientation(cut_pipeline, horse, horse_cut, tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    horse.rgb.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "phone.jpg", exif=exif)
    cut = cut_pipeline(read_picture(tmp_path / "phone.jpg"))
    assert compute_iou(get_silhouette(cut), get_silhouette(horse_cut)) > 0.93


@pytest.mark.parametrize("size", [(894, 1300), (33, 47)])
def test_pipeline_accepts_arbitrary_image_size(cut_pipeline, examples_directory, size):
    cut = cut_pipeline(Picture("resized", ImageOps.fit(read_picture(examples_directory / "astronaut.jpg").rgb, size)))
    assert cut.report.holes > 10
    assert cut.report.thinnest_neck_mm >= 0.8


@pytest.mark.parametrize("stroke_width", [6, 60])
def test_pipeline_keeps_ring_on_transparency_open(cut_pipeline, stroke_width):
    image = Image.new("RGBA", (500, 400))
    ImageDraw.Draw(image).circle((250, 200), 180, outline="black", width=stroke_width)
    cut = cut_pipeline(Picture("ring", image))
    center = shapely.Point(100, 100)
    assert compute_iou(get_silhouette(cut), center.buffer(100)) > 0.97
    assert not cut.paper.intersects(center.buffer(62))


def test_pipeline_detects_subject_in_photo_with_rounded_corners(cut_pipeline, examples_directory):
    photo = read_picture(examples_directory / "dahlia.jpg")
    alpha = Image.new("L", photo.rgb.size)
    ImageDraw.Draw(alpha).rounded_rectangle((0, 0, *alpha.size), 100, 255)
    rounded = photo.rgb.convert("RGBA")
    rounded.putalpha(alpha)
    cut = cut_pipeline(Picture("rounded", rounded))
    assert compute_iou(get_silhouette(cut), get_silhouette(cut_pipeline(photo))) > 0.9


def test_line_art_keeps_all_strokes(cut_pipeline):
    image = Image.new("RGB", (900, 600), (240, 235, 220))
    for x in (150, 450, 750):
        ImageDraw.Draw(image).circle((x, 300), 120, outline=(20, 20, 60), width=3)
    cut = cut_pipeline(Picture("rings", image))
    assert cut.report.holes == 3
    assert cut.report.thinnest_neck_mm >= 0.8
    assert cut.size_mm[1] == pytest.approx(200 * 240 / 840, rel=0.04)


def test_line_art_inverts_dense_hairlines_into_slits(cut_pipeline):
    image = Image.new("RGB", (900, 900), "white")
    for radius in range(40, 440, 40):
        ImageDraw.Draw(image).circle((450, 450), radius, outline="black", width=2)
    cut = cut_pipeline(Picture("target", image), CutOptions(ornament=0))
    assert 0.05 < compute_hole_fraction(cut) < 0.3
    assert cut.report.holes >= 9
    assert cut.report.thinnest_neck_mm >= 0.8


def test_line_art_keeps_slits_between_hatching_lines(cut_pipeline):
    image = Image.new("RGB", (1000, 500), "white")
    for x in range(50, 950, 8):
        ImageDraw.Draw(image).line((x, 150, x, 350), fill="black", width=2)
    cut = cut_pipeline(Picture("hatching", image), CutOptions(ornament=0))
    assert cut.report.holes >= 75
    assert compute_iou(get_silhouette(cut), shapely.box(0, 0, *cut.size_mm)) > 0.97


def test_line_art_fills_alternate_cells_only_with_ornament_and_many_cells(cut_pipeline):
    def measure_paper_fraction(picture, **options):
        paper = cut_pipeline(picture, CutOptions(**options)).paper
        return paper.area / paper.convex_hull.area

    assert measure_paper_fraction(draw_concentric_rings(5)) > 0.4
    assert measure_paper_fraction(draw_concentric_rings(5), ornament=0) < 0.25
    assert measure_paper_fraction(draw_concentric_rings(1)) < 0.1


def test_pipeline_cuts_whole_image_of_pattern(cut_pipeline, examples_directory):
    tile = np.asarray(read_picture(examples_directory / "dahlia.jpg").rgb.crop((200, 120, 420, 340)).resize((64, 64)))
    pattern = np.pad(tile, [(0, 320), (0, 448), (0, 0)], mode="symmetric")
    cut = cut_pipeline(Picture("pattern", Image.fromarray(pattern)))
    assert compute_iou(get_silhouette(cut), shapely.box(0, 0, 200, 150)) > 0.97


@pytest.mark.parametrize(("mode", "color"), [("RGB", (255, 255, 255)), ("RGB", (10, 90, 200)), ("RGBA", (0, 0, 0, 0))])
def test_pipeline_rejects_blank_image_by_name(cut_pipeline, horse, mode, color):
    blank = Picture("empty.png", Image.new(mode, (300, 200), color))
    with pytest.raises(UserError, match=r"empty\.png: the picture is blank"):
        cut_pipeline(blank)
    with pytest.raises(UserError, match=r"empty\.png: the style reference is blank"):
        cut_pipeline(horse, style=blank)


def test_portrait_has_paper_eyes_and_open_cheeks(cut_pipeline, examples_directory):
    cut = cut_pipeline(read_picture(examples_directory / "astronaut.jpg"))
    left, top, right, _ = np.array(cut.source_box) * 512
    mm_per_pixel = 200 / (right - left)

    def measure_paper_fraction(x, y, radius):
        disk_px = shapely.Point(x - left, y - top).buffer(radius)
        disk = affinity.scale(disk_px, mm_per_pixel, mm_per_pixel, origin=(0, 0))
        return disk.intersection(cut.paper).area / disk.area

    assert min(measure_paper_fraction(x, y, 2.5) for x, y in ((204, 101), (247, 103))) > 0.5
    assert max(measure_paper_fraction(x, y, 6) for x, y in ((199, 122), (250, 124))) < 0.05  # The smile lines end here.


def test_pipeline_applies_geometry_options_without_running_networks(cut_pipeline, horse, monkeypatch):
    default_cut = cut_pipeline(horse)
    monkeypatch.setattr(cut_pipeline, "subject_detector", None)
    monkeypatch.setattr(cut_pipeline, "feature_extractor", None)
    plain_cut = cut_pipeline(horse, CutOptions(ornament=0))
    ornate_cut = cut_pipeline(horse, CutOptions(ornament=1))
    assert plain_cut.paper.length < default_cut.paper.length < ornate_cut.paper.length
    assert cut_pipeline(horse, CutOptions(width_mm=120, min_width_mm=2, frame="round")).report.thinnest_neck_mm >= 2


def test_presets_differ_in_color_and_shape(cut_pipeline, horse):
    assert tuple(PRESETS) == PRESET_NAMES
    cuts = [cut_pipeline(horse, CutOptions(preset=name)) for name in PRESET_NAMES]
    assert len({cut.color for cut in cuts}) == len(cuts)
    assert all(compute_iou(first.paper, second.paper) < 0.9 for first, second in combinations(cuts, 2))


@pytest.mark.parametrize(("symmetry", "fold_count"), [("mirror", 1), ("flower-4", 4), ("flower-6", 6), ("flower-8", 8)])
@pytest.mark.parametrize("frame", ["none", "round", "square"])
def test_symmetry_is_exact(cut_pipeline, horse, symmetry, fold_count, frame):
    cut = cut_pipeline(horse, CutOptions(symmetry=symmetry, frame=frame))
    for transformed in (affinity.scale(cut.paper, -1, 1), affinity.rotate(cut.paper, 360 / fold_count)):
        assert cut.paper.symmetric_difference(transformed).area < 0.002 * cut.paper.length
    assert cut.report.holes > 20
    assert cut.report.thinnest_neck_mm >= 0.8


@pytest.mark.parametrize(
    ("frame", "expected_shape"),
    [("round", shapely.Point(100, 100).buffer(99)), ("square", shapely.box(0, 0, 200, 200))],
)
def test_frame_sets_silhouette(cut_pipeline, horse, frame, expected_shape):
    assert compute_iou(get_silhouette(cut_pipeline(horse, CutOptions(frame=frame))), expected_shape) > 0.97


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ({"ornament": float("nan")}, "Ornament must be from 0 to 1"),
        ({"width_mm": None}, "must be from 20 to 2000"),
        ({"frame": "oval"}, "one of none, round, square"),
        ({"width_mm": 30, "min_width_mm": 2}, "at least 80 mm wide"),
    ],
)
def test_cut_options_reject_invalid_values(options, expected_message):
    with pytest.raises(UserError, match=expected_message):
        CutOptions(**options)
