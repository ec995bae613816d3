"""`heritage stylize` and `heritage pipeline`."""

import numpy as np
from PIL import Image


def read_resized_image(path, size):
    with Image.open(path) as image:
        return image.resize(size)


def read_pixels(path, mode=None):
    with Image.open(path) as image:
        return np.asarray(image.convert(mode) if mode else image)


def test_stylize_saves_variations_without_overwriting_originals(run_cli, examples_directory, tmp_path):
    input_path = tmp_path / "ware.jpg"
    read_resized_image(examples_directory / "ware.jpg", (200, 150)).save(input_path)
    arguments = ("stylize", input_path, "-o", tmp_path / "out")
    styles = ("--style", examples_directory / "weave.jpg", "--class-style", "animal", examples_directory / "kawung.jpg")
    run_cli(*arguments, "--variations", 2, "--seed", 4, *styles)
    contents = {path.name: path.read_bytes() for path in (tmp_path / "out").iterdir()}
    assert set(contents) == {"ware.png", "ware-seed-5.png", "ware-seed-6.png"}
    assert len(set(contents.values())) == 3
    Image.new("RGB", (9, 9)).save(tmp_path / "out/ware-seed-1.png")
    assert "isn't a result" in run_cli(*arguments, "--variations", 1, status=1).stderr


def test_stylize_overwrites_neither_segment_result_nor_own_reference(run_cli, examples_directory, tmp_path):
    input_path = tmp_path / "a.jpg"
    read_resized_image(examples_directory / "ware.jpg", (96, 96)).save(input_path)
    for _ in range(2):
        run_cli("segment", tmp_path, "-o", tmp_path)
    mask_content = (tmp_path / "a.png").read_bytes()
    assert "would overwrite" in run_cli("stylize", input_path, "-o", tmp_path, status=1).stderr
    assert (tmp_path / "a.png").read_bytes() == mask_content
    assert len(list(tmp_path.iterdir())) == 2
    arguments = ("stylize", input_path, "-o", tmp_path / "out", "--variations", 1)
    run_cli(*arguments)
    assert "name of an input" in run_cli(*arguments, "--style", tmp_path / "out/a-seed-1.png", status=1).stderr


def test_pipeline_inpaints_before_stylizing(run_cli, examples_directory, tmp_path):
    intact_image = read_resized_image(examples_directory / "kawung.jpg", (320, 320))
    intact_image.save(tmp_path / "intact.png")
    mask = Image.new("L", intact_image.size)
    mask.paste(255, (130, 130, 180, 180))
    mask.save(tmp_path / "mask.png")
    Image.composite(Image.new("RGB", intact_image.size, "lime"), intact_image, mask).save(tmp_path / "torn.png")
    run_cli("pipeline", tmp_path / "torn.png", "--mask", tmp_path / "mask.png", "-o", tmp_path / "out")
    run_cli("stylize", tmp_path / "intact.png", "-o", tmp_path / "out")
    actual = read_pixels(tmp_path / "out/torn.png", "L")[130:180, 130:180]
    expected = read_pixels(tmp_path / "out/intact.png", "L")[130:180, 130:180]
    assert np.corrcoef(actual.ravel(), expected.ravel())[0, 1] > 0.8
    with Image.open(tmp_path / "out/torn-segmented.png") as class_mask:
        assert class_mask.mode == "P"
    assert np.array_equal(read_pixels(tmp_path / "out/torn-restored.png")[:130], np.asarray(intact_image)[:130])
