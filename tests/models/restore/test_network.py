import torch

from models.restore.network.model import SIZES, RestoreNetwork


def test_paper_size_has_nine_blocks_and_eight_heads():
    with torch.device("meta"):
        generator = RestoreNetwork(**SIZES["paper"]).generator
    assert len(generator.blocks) == 9
    assert [attention.head_count for attention in generator.fusion.attentions] == [8] * 4
