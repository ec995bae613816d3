"""The recipes of the subject detector's head and matte refiner."""

import re

import numpy as np
import pytest
import torch
from PIL import Image

from benchmarks.subject import compute_subject_ious
from models.imaging.morphology import dilate_mask, erode_mask
from models.paths import BUNDLED_WEIGHTS_DIRECTORY
from models.subject.detector import SubjectDetector
from models.subject.head import SubjectHead
from models.subject.matte_refiner import MatteRefiner
from training.data.sam_pseudo_labels import load_part_outlines
from training.data.samples import DatasetSample, read_samples
from training.recipes.subject import compute_subject_iou, validate_detector


def test_subject_iou_resizes_true_mask_to_prediction(tmp_path):
    Image.fromarray(np.repeat(np.uint8([[255, 0]]), 8, axis=1).repeat(8, axis=0)).save(tmp_path / "mask.png")
    predicted_mask = np.zeros((4, 8), bool)
    predicted_mask[:, 2:6] = True
    sample = DatasetSample(tmp_path / "unused.png", tmp_path / "mask.png")
    assert compute_subject_iou(predicted_mask, sample) == pytest.approx(2 / 6)


def test_subject_benchmark_reports_iou_of_each_photo(dataset_directory):
    assert compute_subject_ious(dataset_directory, "val") == [pytest.approx(0.95, abs=0.05)]


def test_subject_head_trains_and_card_reports_checkpoint_iou(dataset_directory, tmp_path, run_cli):
    run_cli("train", "subject", dataset_directory / "photos", "-o", tmp_path, "--steps", 2)
    head = SubjectHead.load(tmp_path)
    assert not torch.equal(head.coarse.weight, SubjectHead.load().coarse.weight)

    model_card = (tmp_path / "subject/README.md").read_text()
    reported_iou = float(re.search(r"IoU ([\d.]+)", model_card)[1])
    val_samples = read_samples(dataset_directory / "photos", "val")
    expected_iou = validate_detector(SubjectDetector(head, MatteRefiner.load()), val_samples).scores["IoU"]
    assert reported_iou == pytest.approx(expected_iou, abs=0.003)
    assert reported_iou >= 0.9
    assert "`heritage train subject DATA -o runs/subject --minutes 16 --steps 2`" in model_card
    assert str(dataset_directory) not in model_card


@pytest.mark.heavy
def test_matte_refiner_trains_on_teacher_outlines(dataset_directory, tmp_path, run_cli, monkeypatch):
    monkeypatch.setattr("training.data.sam_pseudo_labels.cached_assets_path", lambda *_: tmp_path / "assets")
    flags = ["--steps", 2, "--checkpoint", BUNDLED_WEIGHTS_DIRECTORY]
    run_cli("train", "tracer", dataset_directory / "photos", "-o", tmp_path, *flags)
    assert not torch.equal(MatteRefiner.load(tmp_path).out[0].weight, MatteRefiner.load().out[0].weight)

    sample = read_samples(dataset_directory / "photos", "train")[0]
    image = sample.load_image()
    matte = sample.load_matte(image.size)
    outline_mask = np.asarray(load_part_outlines(image, matte)) > 60
    subject_mask = np.asarray(matte) > 127
    subject_boundary = subject_mask & ~erode_mask(subject_mask, 1)
    assert dilate_mask(outline_mask, 4)[subject_boundary].mean() > 0.8
    assert outline_mask.mean() < 0.2
