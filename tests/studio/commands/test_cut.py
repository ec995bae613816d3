"""`heritage cut`: format selection, batches, checkpoints and the protection of existing files."""

import shutil
from pathlib import Path

import pytest
from PIL import Image

from models.paths import BUNDLED_WEIGHTS_DIRECTORY


@pytest.fixture
def horse_path(examples_directory):
    return examples_directory / "horse.png"


def test_cut_infers_format_from_extension(run_cli, horse_path, tmp_path):
    result = run_cli("cut", horse_path, "-o", tmp_path / "new/horse.SVG", "--width-mm", 150)
    assert "1 piece" in result.stdout
    assert 'width="150mm"' in (tmp_path / "new/horse.SVG").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["-o", "a.jpg"], "must end in one of"), (["-o", "a.png", "--format", "dxf"], "writes .dxf")],
)
def test_cut_rejects_mismatched_extension(run_cli, horse_path, arguments, message):
    assert message in run_cli("cut", horse_path, *arguments, status=1).stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--point", "400,10"), "horse.png: the point 400,10 is outside the picture of 400 x 328 px"),
        (("--point", "-1,10"), "is outside the picture"),
        (("--point", "10"), "the point '10' must be X,Y"),
        (("--point", "nan,1"), "must be X,Y"),
        (("--point", "5,5,5,90"), "has no area"),
        (("--point", "5,5") * 33, "the limit is 32"),
        (("--point", "5,5", "--method", "threshold"), "takes no points"),
    ],
)
def test_cut_rejects_invalid_point_in_one_line(run_cli, horse_path, tmp_path, options, message):
    (line,) = run_cli("cut", horse_path, "-o", tmp_path / "a.png", *options, status=1).stderr.splitlines()
    assert message in line


def test_cut_rejects_point_for_input_directory(run_cli, examples_directory, tmp_path):
    assert (
        "applies to one image" in run_cli("cut", examples_directory, "-o", tmp_path, "--point", "5,5", status=1).stderr
    )


def test_cut_offers_point_for_picture_without_subject(run_cli, examples_directory, tmp_path):
    arguments = ("cut", examples_directory / "wax-dye.jpg", "-o", tmp_path / "a.svg")
    assert "--point X,Y" in run_cli(*arguments).stderr
    assert not run_cli(*arguments, "--point", "400,400").stderr


def test_cut_continues_after_invalid_files(run_cli, horse_path, tmp_path):
    (tmp_path / "a-text.png").write_text("not a picture")
    (tmp_path / "._horse.png").write_text("an AppleDouble file")
    Image.new("RGB", (90, 60), "white").save(tmp_path / "blank.jpg")
    shutil.copy(horse_path, tmp_path / "马 1.png")
    text_error, blank_error = run_cli("cut", tmp_path, "-o", tmp_path / "out", status=1).stderr.splitlines()
    assert "a-text.png: not a picture" in text_error
    assert "blank.jpg: the picture is blank" in blank_error
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["马 1.png"]


def test_cut_never_overwrites_input(run_cli, examples_directory, horse_path, tmp_path):
    original_path = Path(shutil.copy(horse_path, tmp_path))
    (tmp_path / "link").symlink_to(tmp_path)
    for arguments in (
        (original_path, "-o", original_path),
        (tmp_path, "-o", tmp_path / "link"),
        (examples_directory / "cat.jpg", "--style", original_path, "-o", original_path),
    ):
        assert "would overwrite the input" in run_cli("cut", *arguments, status=1).stderr
    assert original_path.read_bytes() == horse_path.read_bytes()


@pytest.mark.parametrize("format_name", ["png", "svg", "pdf", "dxf"])
def test_cut_in_place_replaces_results_but_not_originals(run_cli, examples_directory, tmp_path, format_name):
    photo_path = shutil.copy(examples_directory / "cat.jpg", tmp_path)
    result_path = tmp_path / f"cat.{format_name}"
    result_path.write_text("the user's own")
    options = ("-o", tmp_path, "--format", format_name)
    assert "would overwrite the original" in run_cli("cut", photo_path, *options, status=1).stderr
    result_path.unlink()
    for _ in range(2):
        run_cli("cut", tmp_path, *options)
    assert {path.name for path in tmp_path.iterdir()} == {"cat.jpg", result_path.name}


def test_cut_rerun_keeps_edited_result(run_cli, horse_path, tmp_path):
    arguments = ("cut", horse_path, "--format", "svg", "-o")
    run_cli(*arguments, tmp_path)
    result_path = tmp_path / "horse.svg"
    edited_svg = result_path.read_text().replace("</svg>", '<circle r="3"/></svg>')
    result_path.write_text(edited_svg)
    for output_path in (tmp_path, result_path):
        assert "was edited" in run_cli(*arguments, output_path, status=1).stderr
    assert result_path.read_text() == edited_svg


def test_cut_rejects_file_output_for_input_directory(run_cli, examples_directory, tmp_path):
    assert "use --format svg" in run_cli("cut", examples_directory, "-o", tmp_path / "all.svg", status=1).stderr


def test_cut_treats_trailing_slash_as_directory(run_cli, horse_path, tmp_path):
    run_cli("cut", horse_path, "-o", f"{tmp_path}/cuts.v2/")
    assert (tmp_path / "cuts.v2/horse.png").exists()


@pytest.mark.parametrize(("method_name", "checkpoint_name"), [("heritage", "paper1"), ("paper1", "cut")])
def test_cut_rejects_checkpoint_of_other_model(run_cli, horse_path, tmp_path, method_name, checkpoint_name):
    options = ("--method", method_name, "--checkpoint", BUNDLED_WEIGHTS_DIRECTORY / checkpoint_name)
    assert "not a checkpoint of the" in run_cli("cut", horse_path, "-o", tmp_path, *options, status=1).stderr


@pytest.mark.parametrize(
    ("output_name", "options", "message"),
    [
        ("a.svg", ("--method", "threshold"), "its only format is png"),
        ("a.png", ("--method", "pix2pix", "--ornament", 0.1), "no such option as Ornament"),
        ("a.png", ("--method", "photo", "--checkpoint", "weights"), "takes no checkpoint"),
    ],
)
def test_cut_baseline_rejects_unsupported_request(run_cli, horse_path, tmp_path, output_name, options, message):
    assert message in run_cli("cut", horse_path, "-o", tmp_path / output_name, *options, status=1).stderr


def test_cut_variation_equals_result_with_its_seed(run_cli, examples_directory, tmp_path):
    input_path = examples_directory / "horse.png"
    run_cli("cut", input_path, "--seed", 1, "--variations", 1, "-o", tmp_path / "horse.svg")
    run_cli("cut", input_path, "--seed", 2, "-o", tmp_path / "expected.svg")
    variation = (tmp_path / "horse-seed-2.svg").read_bytes()
    assert variation == (tmp_path / "expected.svg").read_bytes()
    assert variation != (tmp_path / "horse.svg").read_bytes()
