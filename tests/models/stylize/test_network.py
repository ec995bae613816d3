import pytest
import torch

from models.stylize.network import ABLATION_SWITCHES, PROBABILITY_CHANNELS, SIZES, StylizeNetwork
from models.stylize.spade import SpadeBlock


@pytest.mark.parametrize(
    ("config", "expected_block_count"),
    [(SIZES["paper"], 7), *(({"without": [component]}, 3) for component in ABLATION_SWITCHES)],
)
def test_network_uses_all_parameters_in_each_size_and_ablation(config, expected_block_count):
    network = StylizeNetwork(**config)
    network(torch.rand(1, PROBABILITY_CHANNELS.stop, 32, 64), torch.rand(1, 3, 64, 32)).sum().backward()
    assert [name for name, parameter in network.named_parameters() if parameter.grad is None] == []
    assert sum(isinstance(module, SpadeBlock) for module in network.modules()) == expected_block_count
