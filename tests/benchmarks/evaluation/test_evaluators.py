from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from benchmarks.cases import CaseInputs
from benchmarks.evaluation.evaluators import EVALUATORS
from benchmarks.suites import restore
from models.registry import TASKS

LABEL_MASK = np.pad(np.kron(np.uint16([[1, 2]]), np.ones((64, 32), np.uint16)), 96)


@pytest.fixture
def content_path(tmp_path):
    pixels = np.random.default_rng(0).integers(1, 256, (256, 256, 3), np.uint8)
    Image.fromarray(pixels).save(tmp_path / "content.png")
    return tmp_path / "content.png"


@pytest.fixture
def mask_path(tmp_path):
    (tmp_path / "damage").mkdir()
    Image.fromarray(LABEL_MASK).save(tmp_path / "damage/labels.png")
    return tmp_path / "damage/labels.png"


def test_every_task_has_evaluator():
    assert EVALUATORS.keys() == TASKS.keys()


def test_cut_evaluator_scores_light_paper_as_one_piece(horse, horse_cut):
    light_cut = replace(horse_cut, color=(250, 240, 230))
    assert EVALUATORS["cut"].evaluate_output(CaseInputs(horse), light_cut)["loose_pieces"] == 0


def test_cut_truth_includes_every_label(content_path, mask_path):
    inputs = EVALUATORS["cut"].read_inputs(content_path, truth_path=mask_path)
    assert np.array_equal(np.asarray(inputs.truth) > 127, LABEL_MASK > 0)


def test_restore_inputs_with_different_16_bit_masks_have_different_digests(tmp_path, content_path, mask_path):
    Image.fromarray(np.roll(LABEL_MASK, 9, axis=0)).save(tmp_path / "shifted.png")
    original = EVALUATORS["restore"].read_inputs(content_path, mask_path)
    shifted = EVALUATORS["restore"].read_inputs(content_path, tmp_path / "shifted.png")
    assert original.compute_digest() != shifted.compute_digest()


@pytest.mark.usefixtures("mask_path")
def test_restore_suite_mask_includes_every_label(tmp_path, content_path):
    (tmp_path / "manifest.csv").write_text(f"file,split\n{content_path.name},test")
    (case,) = restore.create_cases(tmp_path, "test")
    mask = case.load_inputs().conditioning_image.view.convert("L")
    assert np.array_equal(np.asarray(mask), np.where(LABEL_MASK > 0, 255, 0))
