import json

import pytest
import torch
from safetensors.torch import load_file

from models.cut.network.transformer import PaperCutTransformer
from models.errors import UserError
from models.nn.checkpoints import WEIGHTS_ENV_VAR
from models.paths import BUNDLED_WEIGHTS_DIRECTORY
from models.subject.head import SubjectHead


def test_checkpoint_round_trips_config_and_float16_weights(tmp_path, monkeypatch):
    network = PaperCutTransformer(without=["fourier"]).to(memory_format=torch.channels_last)
    network.save(tmp_path / "cut", "# Card")
    assert json.loads((tmp_path / "cut/config.json").read_text(encoding="utf-8"))["without"] == ["fourier"]
    assert {weights.dtype for weights in load_file(tmp_path / "cut/model.safetensors").values()} == {torch.float16}
    monkeypatch.setenv(WEIGHTS_ENV_VAR, str(tmp_path))
    torch.testing.assert_close(PaperCutTransformer.load().state_dict(), network.state_dict(), atol=2e-3, rtol=0)


def test_load_rejects_empty_directory(tmp_path):
    with pytest.raises(UserError, match="not a checkpoint, it has no"):
        SubjectHead.load(tmp_path)


def test_load_rejects_checkpoint_of_other_model():
    with pytest.raises(UserError, match="not a checkpoint of the subject model"):
        SubjectHead.load(BUNDLED_WEIGHTS_DIRECTORY / "cut")


def test_load_rejects_missing_directory(tmp_path):
    with pytest.raises(UserError, match="no such folder"):
        SubjectHead.load(tmp_path / "missing")
