import pytest
import torch

from models.cut.network.encoder import FourierBranch, WindowAttention
from models.cut.network.transformer import ABLATION_SWITCHES, SIZES, PaperCutTransformer


def count_parameters(network):
    return sum(parameter.numel() for parameter in network.parameters())


@pytest.mark.parametrize("without", [(), *((component,) for component in ABLATION_SWITCHES), ("spatial", "fourier")])
def test_ablation_leaves_no_unused_parameters(without):
    network = PaperCutTransformer(without=without)
    network(torch.randn(2, 6, 64, 96), torch.randn(2, 6, 32, 32)).square().mean().backward()
    for name, parameter in network.named_parameters():
        assert parameter.grad is not None, name
        assert parameter.grad.isfinite().all(), name
    assert (count_parameters(network) < count_parameters(PaperCutTransformer())) == bool(without)


def test_paper_size_has_shapes_of_table_2():
    with torch.device("meta"):
        network = PaperCutTransformer(**SIZES["paper"])
        images = torch.empty(1, 3, 224, 224)
        assert network.embed_style(images).shape == (1, 28 * 28, 768)
        assert network(images, images).shape == images.shape


@pytest.mark.parametrize(("window_type", "height", "width"), [("rows", 2, 12), ("columns", 8, 2), ("square", 4, 4)])
def test_window_attention_receptive_field_is_one_window(window_type, height, width):
    tokens = torch.randn(1, 8, 12, 16, requires_grad=True)
    WindowAttention(window_type, channels=16, head_count=2)(tokens)[0, 0, 0].sum().backward()
    expected = torch.zeros(8, 12, dtype=torch.bool)
    expected[:height, :width] = True
    assert torch.equal(tokens.grad[0].abs().sum(-1) > 0, expected)


def test_fourier_branch_receptive_field_is_global():
    features = torch.randn(1, 4, 8, 8, requires_grad=True)
    FourierBranch(4).eval()(features)[0, :, 0, 0].sum().backward()
    assert (features.grad.abs().sum(1) > 0).all()


def test_bundled_generator_keeps_more_paper_for_bold_style():
    network = PaperCutTransformer.load()
    content = torch.randn(1, 6, 64, 64, generator=torch.manual_seed(0)) / 4
    content[:, 4:] = 1  # the matte and the edge distance
    with torch.no_grad():
        fine_fraction, _, bold_fraction = (
            network.generate_image(content, tokens[None]).sigmoid().mean() for tokens in network.stored_styles
        )
    assert bold_fraction > fine_fraction
