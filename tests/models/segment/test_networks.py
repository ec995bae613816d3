import numpy as np
import pytest
import torch

from models.segment.label_schemes import CLASS_CHANNEL_COUNT
from models.segment.networks.model import SegmentNetwork


@pytest.mark.parametrize("architecture", ["segformer", "swin", "unet", "deeplab", "segnet"])
def test_architecture_backpropagates_saves_and_returns_four_levels(architecture, tmp_path):
    network = SegmentNetwork(architecture)
    logits, levels = network(torch.rand(2, 3, 224, 256))
    logits[0].mean().backward()
    assert logits[0].shape == (2, CLASS_CHANNEL_COUNT, 224, 256)
    assert [level.shape[1:] for level in levels] == [
        (width, 224 // stride, 256 // stride)
        for width, stride in zip(network.body.level_widths, (4, 8, 16, 32), strict=True)
    ]
    network.save(tmp_path, "")
    assert SegmentNetwork.load(tmp_path).state_dict().keys() == network.state_dict().keys()


def test_default_network_returns_four_levels(segmentation_pipeline):
    levels = segmentation_pipeline.run_network(np.zeros((224, 448, 3), np.uint8)).levels
    assert [level.shape[2:] for level in levels] == [(56, 112), (28, 56), (14, 28), (7, 14)]


def test_segformer_paper_size_has_parameter_count_of_b2():
    with torch.device("meta"):
        network = SegmentNetwork("segformer", "paper")
    assert sum(parameter.numel() for parameter in network.parameters()) == pytest.approx(27.4e6, rel=0.01)
