"""The predictor contract, for every method that runs without a checkpoint."""

import copy
import io
import json
from dataclasses import asdict
from pkgutil import resolve_name

import numpy as np
import pytest
from PIL import Image

from models.pictures import Picture, read_picture
from models.registry import BUNDLED_ROLES, METHODS, TASKS
from models.results import SOFTWARE_NAME

BUNDLED_METHODS = [method for method in METHODS if method.role in BUNDLED_ROLES]
ODD_SIZE = (131, 77)
"""Divisible by no network's stride."""
DAMAGE_BOX = (40, 30, 60, 45)


def check_cut_result(method, result, original, mask):
    pixels = np.asarray(result.render_aligned(ODD_SIZE).convert("RGB")).astype(int)
    if method.name == "photo":
        np.testing.assert_array_equal(pixels, original)
    else:
        # The input is indigo cloth, so red pixels can only be paper.
        assert (pixels[..., 0] - pixels[..., 2] > 40).mean() > 0.05


def check_segment_result(method, result, original, mask):
    class_indices = np.asarray(result.render_aligned(ODD_SIZE))
    areas = list(result.report.areas.values())
    assert class_indices.shape == mask.shape
    assert len(np.unique(class_indices)) > 1
    assert np.bincount(class_indices.ravel(), minlength=len(areas)) / mask.size == pytest.approx(areas, abs=1e-4)


def check_restore_result(method, result, original, mask):
    pixels = np.asarray(result.render_aligned(ODD_SIZE)).astype(int)
    np.testing.assert_array_equal(pixels[~mask], original[~mask])
    assert result.report.filled_pixels == mask.sum()
    damage_error = np.abs(original[mask] - (0, 255, 0)).mean()
    assert np.abs(pixels[mask] - original[mask]).mean() < 0.5 * damage_error


def check_stylize_result(method, result, original, mask):
    pixels = np.asarray(result.render_aligned(ODD_SIZE).convert("RGB")).astype(int)
    assert np.abs(pixels - original).mean() > 3
    # The tones may be swapped, so the layout is preserved if the correlation has either sign.
    assert abs(np.corrcoef(pixels.mean(axis=2).ravel(), original.mean(axis=2).ravel())[0, 1]) > 0.6


RESULT_CHECKS = {
    "cut": check_cut_result,
    "segment": check_segment_result,
    "restore": check_restore_result,
    "stylize": check_stylize_result,
}


@pytest.mark.parametrize("method", BUNDLED_METHODS, ids=lambda method: f"{method.task}-{method.name}")
def test_predictor_satisfies_contract(method, examples_directory):
    task = TASKS[method.task]
    image = read_picture(examples_directory / "wax-dye.jpg").rgb.resize(ODD_SIZE)
    original = np.asarray(image).astype(int)
    mask_image = Image.new("RGB", ODD_SIZE)
    mask_image.paste("white", DAMAGE_BOX)
    conditioning_image = None
    if task.requires_mask:
        image.paste("lime", DAMAGE_BOX)
        conditioning_image = Picture("mask", mask_image)
    input_bytes = image.tobytes()
    picture = Picture("odd", image)

    predictor = method.load()
    result = predictor(picture, method.options(), conditioning_image)

    assert image.tobytes() == input_bytes, "the predictor modified its input"
    assert result.render_aligned(ODD_SIZE).size == ODD_SIZE
    assert result.render_aligned((64, 38)).size == (64, 38)
    preview = result.render_preview(ODD_SIZE)
    assert preview.width / preview.height == pytest.approx(ODD_SIZE[0] / ODD_SIZE[1], rel=0.01)
    assert len(preview.getcolors(2**24)) > 1
    assert len(str(result.report).splitlines()) == 1
    assert json.loads(json.dumps(asdict(result.report))) == asdict(result.report)
    RESULT_CHECKS[method.task](method, result, original, np.asarray(mask_image).any(axis=2))

    # A task's first format is a PNG, which every method can write.
    with Image.open(io.BytesIO(next(iter(task.formats.values())).write(result, picture))) as exported_image:
        assert exported_image.format == "PNG"
        assert exported_image.info["Software"] == SOFTWARE_NAME

    # A copy has an empty stage cache, so this computes the result again.
    repeated_result = copy.copy(predictor)(picture, method.options(), conditioning_image)
    assert repeated_result.render_aligned(ODD_SIZE).tobytes() == result.render_aligned(ODD_SIZE).tobytes()


@pytest.mark.parametrize("method", METHODS, ids=lambda method: f"{method.task}-{method.name}")
def test_method_factory_resolves_to_callable(method):
    assert callable(resolve_name(method.factory))
