import numpy as np
import pytest
import torch
from PIL import Image

from models.nn.device import create_autocast
from models.restore.network.model import RestoreNetwork
from models.segment.networks.model import SegmentNetwork
from models.stylize.network import StylizeNetwork
from training.config import TrainingConfig
from training.loop import OPTIMIZATION
from training.recipes.joint import HPARAMS
from training.registry import create_recipe

pytestmark = pytest.mark.heavy


def test_joint_step_updates_all_stages_and_checkpoint_runs(tmp_path, write_segmentation_dataset, run_cli):
    data_directory = write_segmentation_dataset(tmp_path / "data", image_count=8)
    run_cli("train", "joint", data_directory, "-o", tmp_path, "--steps", 1)

    trained_state = torch.load(tmp_path / "state/1/average.pt", "cpu", weights_only=True)
    for network_class in (SegmentNetwork, RestoreNetwork, StylizeNetwork):
        initial_weights = {
            key: weight for key, weight in network_class.load().named_parameters() if weight.requires_grad
        }
        trained_weights = {key: trained_state[f"stages.{network_class.name}.{key}"] for key in initial_weights}
        max_change = max((trained_weights[key] - weight).abs().max().item() for key, weight in initial_weights.items())
        # Adam's first step changes a weight by the learning rate. The tolerance is for float32 rounding.
        assert max_change == pytest.approx(HPARAMS.learning_rate / OPTIMIZATION.warmup_steps, rel=0.15)
        saved_state = network_class.load(tmp_path / "joint").state_dict()
        for key, weight in trained_weights.items():
            assert torch.equal(saved_state[key], weight.half().float()), key

    inputs = (data_directory / "images/0.jpg", "--mask", data_directory / "masks/0_mask.png")
    run_cli("pipeline", *inputs, "-o", tmp_path / "out.png", "--checkpoint", tmp_path / "joint")
    with Image.open(tmp_path / "out.png") as output_image:
        assert output_image.size == (96, 80)


def test_coupled_motif_loss_has_gradients_in_all_stages(tmp_path, write_segmentation_dataset):
    recipe = create_recipe(TrainingConfig("joint", write_segmentation_dataset(tmp_path, image_count=8)))
    with create_autocast():
        loss = recipe.compute_coupled_losses(np.random.default_rng(0))["coupled motif"]
    loss.backward()
    for name, stage in recipe.stages.items():
        assert any(weight.grad.any() for weight in stage.parameters() if weight.grad is not None), name
