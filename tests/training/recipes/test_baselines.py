"""The recipes of the paper-cut, restoration and stylization baselines."""

import io

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file

from models.baselines.options import DiffusionOptions
from models.cut.formats import FORMATS
from models.pictures import Picture
from models.registry import find_method


def read_pixels(file):
    with Image.open(file) as image:
        return np.asarray(image.convert("RGB"))


def assert_checkpoint_holds_ema_weights(run_directory, model):
    (ema_path,) = run_directory.glob("state/*/average.pt")
    ema_state = torch.load(ema_path, "cpu", weights_only=True)
    checkpoint_state = load_file(run_directory / model / "model.safetensors")
    assert checkpoint_state.keys() == ema_state.keys()
    for key in ema_state.keys() - {"stored_styles"}:  # Validation fills that buffer after the state is saved.
        assert torch.equal(checkpoint_state[key], ema_state[key].to(checkpoint_state[key].dtype)), key


@pytest.mark.parametrize(
    ("model", "expected_loss_names"),
    [
        ("s2wat-like", {"content", "style", "identity"}),
        ("stytr2-like", {"content", "style", "identity"}),
        ("pix2pix", {"l1", "adversarial", "critic"}),
        ("diffusion", {"denoising"}),
    ],
)
def test_cut_baseline_trains_and_its_checkpoint_runs(
    dataset_directory, tmp_path, run_cli, read_logged_loss_names, examples_directory, horse, model, expected_loss_names
):
    run_cli("train", model, dataset_directory, "-o", tmp_path, "--steps", 3)
    assert read_logged_loss_names(tmp_path / model) == expected_loss_names
    assert_checkpoint_holds_ema_weights(tmp_path, model)

    arguments = ["cut", examples_directory / "horse.png", "--method", model]
    run_cli(*arguments, "-o", tmp_path / "trained.png", "--checkpoint", tmp_path)
    run_cli(*arguments, "-o", tmp_path / "shipped.png")
    method = find_method("cut", model)
    expected_png = FORMATS["png"].write(method.load(str(tmp_path))(horse, method.options()))
    output_pixels = read_pixels(tmp_path / "trained.png")
    assert np.array_equal(output_pixels, read_pixels(io.BytesIO(expected_png)))
    assert not np.array_equal(output_pixels, read_pixels(tmp_path / "shipped.png"))


@pytest.mark.parametrize("method_name", ["pix2pix", "diffusion"])
@pytest.mark.heavy
def test_restore_baseline_trains_and_changes_only_masked_pixels(
    dataset_directory, tmp_path, run_cli, horse, method_name
):
    run_cli("train", f"restore-{method_name}", dataset_directory / "batik", "-o", tmp_path, "--steps", 2)
    damage_mask = np.zeros((horse.view.height, horse.view.width), bool)
    damage_mask[100:140, 150:200] = True
    mask_picture = Picture("mask", Image.fromarray(damage_mask).convert("RGB"))
    result = find_method("restore", method_name).load(str(tmp_path))(horse, DiffusionOptions(), mask_picture)
    changed_mask = (np.asarray(result.repaired.rgb) != np.asarray(horse.rgb)).any(2)
    assert changed_mask[damage_mask].mean() > 0.9
    assert not changed_mask[~damage_mask].any()


@pytest.mark.parametrize("method_name", ["pix2pix", "cyclegan", "diffusion"])
@pytest.mark.heavy
def test_stylize_baseline_trains_and_its_checkpoint_runs(
    dataset_directory, tmp_path, run_cli, examples_directory, horse, method_name
):
    model = f"stylize-{method_name}"
    run_cli("train", model, dataset_directory / "batik", "-o", tmp_path, "--steps", 2)
    assert_checkpoint_holds_ema_weights(tmp_path, model)

    input_path = examples_directory / "horse.png"
    run_cli("stylize", input_path, "-o", tmp_path / "out.png", "--method", method_name, "--checkpoint", tmp_path)
    method = find_method("stylize", method_name)
    expected_image = method.load(str(tmp_path))(horse, method.options()).image
    output_pixels = read_pixels(tmp_path / "out.png")
    input_pixels = read_pixels(input_path)
    assert np.array_equal(output_pixels, expected_image.convert("RGB"))
    assert output_pixels.shape == input_pixels.shape
    assert output_pixels.std() > 0
    assert (output_pixels != input_pixels).mean() > 0.5
