"""The recipes of the segmentation networks and the boundary refiner."""

import logging

import pytest
import torch
from PIL import Image

from models.paths import BUNDLED_WEIGHTS_DIRECTORY
from models.segment.networks.boundary_refiner import BoundaryRefiner
from models.segment.networks.model import SegmentNetwork
from training.config import TrainingConfig
from training.registry import create_recipe


def test_segment_starts_from_shipped_weights_if_masks_name_no_class(tmp_path, write_segmentation_dataset):
    data_directory = write_segmentation_dataset(tmp_path, mask_values=(0, 255))
    network = create_recipe(TrainingConfig("segment", data_directory)).modules[0].network
    torch.testing.assert_close(network.body.state_dict(), SegmentNetwork.load().body.state_dict(), rtol=0, atol=0)


def test_segment_starts_from_random_weights_if_masks_name_classes(tmp_path, write_segmentation_dataset):
    data_directory = write_segmentation_dataset(tmp_path, mask_values=(0, 2))
    network = create_recipe(TrainingConfig("segment", data_directory)).modules[0].network
    assert not torch.equal(network.body.coarse.weight, SegmentNetwork.load().body.coarse.weight)


@pytest.mark.parametrize(("mask_values", "expects_warning"), [((0, 255), True), ((0, 2), False)])
def test_baseline_warns_if_masks_name_no_class(
    tmp_path, write_segmentation_dataset, caplog, mask_values, expects_warning
):
    with caplog.at_level(logging.WARNING, "training"):
        create_recipe(TrainingConfig("segnet", write_segmentation_dataset(tmp_path, mask_values)))
    assert ("no mask names a motif class" in caplog.text) == expects_warning


@pytest.mark.heavy
def test_boundary_refiner_fine_tunes_on_user_data(tmp_path, write_segmentation_dataset, run_cli):
    data_directory = write_segmentation_dataset(tmp_path / "data", image_count=8)
    flags = ["--steps", 2, "--checkpoint", BUNDLED_WEIGHTS_DIRECTORY]
    run_cli("train", "outliner", data_directory, "-o", tmp_path, *flags)
    max_change = (BoundaryRefiner.load(tmp_path).out[0].weight - BoundaryRefiner.load().out[0].weight).abs().max()
    assert 0 < max_change < 0.01


@pytest.mark.parametrize(("model", "flags"), [("segment", ()), ("segformer", ("--preprocess",))])
@pytest.mark.heavy
def test_segmenter_trains_on_user_data_and_its_checkpoint_runs(
    tmp_path, write_segmentation_dataset, run_cli, model, flags
):
    data_directory = write_segmentation_dataset(tmp_path / "data")
    run_cli("train", model, data_directory, "-o", tmp_path, "--steps", 2, *flags)
    assert SegmentNetwork.load(tmp_path / model).preprocess == bool(flags)
    run_cli("segment", data_directory / "images/0.jpg", "-o", tmp_path / "out.png", "--checkpoint", tmp_path / model)
    with Image.open(tmp_path / "out.png") as output_image:
        assert output_image.size == (96, 80)


@pytest.mark.heavy
def test_beside_keeps_initial_network_as_frozen_ensemble_member(tmp_path, write_segmentation_dataset, run_cli):
    flags = ["--steps", 2, "--checkpoint", BUNDLED_WEIGHTS_DIRECTORY / "segment", "--beside"]
    run_cli("train", "segment", write_segmentation_dataset(tmp_path / "data"), "-o", tmp_path, *flags)
    initial_network = SegmentNetwork.load()
    trained_network = SegmentNetwork.load(tmp_path)
    torch.testing.assert_close(trained_network.peers[0].state_dict(), initial_network.body.state_dict())
    assert len(trained_network.peers) == len(initial_network.peers) + 1
    assert not torch.equal(trained_network.body.coarse.weight, initial_network.body.coarse.weight)
