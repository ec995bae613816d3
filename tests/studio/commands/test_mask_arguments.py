"""Pairing of `--mask` files and directories with input images."""

import numpy as np
import pytest
from PIL import Image

IMAGE_SIZE = 48
PIXELS = np.random.default_rng(0).integers(0, 256, (IMAGE_SIZE, IMAGE_SIZE, 3), dtype=np.uint8)


def save_mask(path, offset=8):
    mask = np.zeros((IMAGE_SIZE, IMAGE_SIZE), bool)
    mask[offset : offset + 8, offset : offset + 8] = True
    path.parent.mkdir(exist_ok=True)
    Image.fromarray(mask).save(path)
    return mask


def find_changed_pixels(path):
    with Image.open(path) as image:
        return (np.asarray(image) != PIXELS).any(axis=2)


def list_names(directory):
    return sorted(path.name for path in directory.iterdir())


@pytest.fixture(autouse=True)
def input_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in").mkdir()
    Image.fromarray(PIXELS).save(tmp_path / "in/cloth.bmp")


@pytest.fixture
def run_restore(run_cli):
    def run_telea(input_path, mask_source, output, status=0):
        return run_cli("restore", input_path, "--mask", mask_source, "-o", output, "--method", "telea", status=status)

    return run_telea


@pytest.mark.parametrize(
    ("input_path", "mask_argument", "mask_path"),
    [
        ("in", "in", "in/cloth_mask001.png"),
        ("in/cloth.bmp", "in", "in/cloth_mask.png"),
        ("in", "masks", "masks/cloth_mask.png"),
        ("in", "in/hole.png", "in/hole.png"),
    ],
)
def test_mask_is_paired_and_excluded_from_inputs(run_restore, tmp_path, input_path, mask_argument, mask_path):
    mask = save_mask(tmp_path / mask_path)
    run_restore(input_path, mask_argument, "out")
    assert list_names(tmp_path / "out") == ["cloth.png"]
    assert np.array_equal(find_changed_pixels("out/cloth.png"), mask)


def test_mask_series_gives_one_result_per_mask(run_restore, tmp_path):
    masks = {
        f"cloth_mask00{index}.png": save_mask(tmp_path / f"in/cloth_mask00{index}.png", 9 * index) for index in (1, 2)
    }
    run_restore("in", "in", "out")
    assert list_names(tmp_path / "out") == list(masks)
    for name, mask in masks.items():
        assert np.array_equal(find_changed_pixels(f"out/{name}"), mask)
    assert "ambiguous" in run_restore("in/cloth.bmp", "in", "one.png", status=1).stderr
    assert "would overwrite the input" in run_restore("in", "in", "in", status=1).stderr


@pytest.mark.parametrize("names", [("cloth.png", "cloth_mask.png"), ("cloth_mask.png", "cloth_mask.tif")])
def test_ambiguous_masks_are_named(run_restore, tmp_path, names):
    for name in names:
        save_mask(tmp_path / "masks" / name)
    assert ", ".join(names) in run_restore("in", "masks", "out", status=1).stderr


@pytest.mark.parametrize("command", ["restore", "pipeline"])
@pytest.mark.parametrize(("mask", "message"), [("in", "no mask named cloth"), ("link.bmp", "the image itself")])
def test_image_is_never_its_own_mask(run_cli, tmp_path, command, mask, message):
    (tmp_path / "link.bmp").hardlink_to(tmp_path / "in/cloth.bmp")
    assert message in run_cli(command, "in", "--mask", mask, "-o", "out", status=1).stderr
    assert not (tmp_path / "out").exists()


def test_compare_rejects_image_as_its_mask(run_cli):
    arguments = ("compare", "in", "--task", "restore", "--method", "telea", "--mask", "in/cloth.bmp", "-o", "out")
    assert "the image itself" in run_cli(*arguments, status=1).stderr


def test_job_repeats_with_images_masks_and_results_in_one_directory(run_restore, tmp_path):
    mask = save_mask(tmp_path / "in/cloth_mask.png")
    for _ in range(2):
        run_restore("in", "in", "in")
    assert list_names(tmp_path / "in") == ["cloth.bmp", "cloth.png", "cloth_mask.png"]
    assert np.array_equal(find_changed_pixels("in/cloth.png"), mask)
