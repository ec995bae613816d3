"""Training runs and checkpoints of format 1 stay loadable and resumable.

Both archives in `stored` were written by commit 6664a11 from the dataset of `write_dataset`:

- `cut-run-format-1.zip` is a `cut` run that was interrupted after step 2 of 3, without its sample sheet and loss plot.
  Each floating-point tensor was overwritten with repeats of its first seven values, so that the archive is small.
- `recipes-format-1.zip` has one JSON file with the result of `describe_recipe` for each entry of `CONFIG_FIELDS`.
"""

import csv
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw
from safetensors.torch import load_file

from models.cut.network.transformer import PaperCutTransformer
from models.paths import BUNDLED_WEIGHTS_DIRECTORY
from training import loop
from training.config import TrainingConfig
from training.registry import MODELS

STORED_DIRECTORY = Path(__file__).parent / "stored"
CONFIG_FIELDS = {model: {"model": model} for model in MODELS} | {
    "cut-ablation": {"model": "cut", "without": ("fourier", "contrastive")},
    "segment-beside": {"model": "segment", "checkpoint": str(BUNDLED_WEIGHTS_DIRECTORY), "beside": True},
    "segformer-preprocess": {"model": "segformer", "size": "compact", "preprocess": True},
}


def write_dataset(root):
    """Write 10 photos with masks, 10 paper-cuts and 10 cloths, each 256 px square."""
    rng = np.random.default_rng(0)
    for directory in ("photos/images", "photos/masks", "papercut", "batik"):
        (root / directory).mkdir(parents=True)
    for index in range(10):
        mask = Image.new("L", (256, 256))
        ImageDraw.Draw(mask).ellipse((30 + 3 * index, 40, 220, 200 + 3 * index), 255)
        tile = rng.integers(256, size=(4, 4, 3), dtype=np.uint8)
        cloth = Image.fromarray(np.tile(tile, (4, 4, 1))).resize(mask.size, Image.Resampling.NEAREST)
        background = Image.new("RGB", mask.size, "white")
        Image.composite(cloth, background, mask).save(root / f"photos/images/{index}.png")
        mask.save(root / f"photos/masks/{index}.png")
        cloth.save(root / f"batik/{index}.png")
        for left in range(80, 180, 20):
            ImageDraw.Draw(mask).rectangle((left, 90, left + 8, 160), 0)
        Image.composite(Image.new("RGB", mask.size, "red"), background, mask).save(root / f"papercut/{index}.png")


def describe_recipe(name, dataset):
    """Return the `purpose.txt` text of `CONFIG_FIELDS[name]` at seed 1, and each network's state-dict keys and shapes.

    The keys are in order, because an optimizer's state refers to parameters by index.
    """
    factory = MODELS[CONFIG_FIELDS[name]["model"]].factory
    is_segmentation = factory.endswith((":SegmentRecipe", ":BoundaryRefinerRecipe", ":JointRecipe"))
    config = TrainingConfig(data_directory=dataset / "photos" if is_segmentation else dataset, **CONFIG_FIELDS[name])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(loop, "train_recipe", lambda recipe, run: (recipe, run))
        recipe, run = loop.run_training(config, loop.RunConfig(dataset.parent / "runs" / name, minutes=1, seed=1))
    networks = [
        [f"{key} {list(tensor.shape)}" for key, tensor in module.network.state_dict().items()]
        for module in recipe.modules
    ]
    return {"purpose": run.purpose, "networks": networks}


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    root = tmp_path_factory.mktemp("stored") / "data"
    write_dataset(root)
    return root


@pytest.fixture
def run_directory(tmp_path):
    with zipfile.ZipFile(STORED_DIRECTORY / "cut-run-format-1.zip") as archive:
        archive.extractall(tmp_path)
    return tmp_path


def test_stored_checkpoint_loads_every_weight(run_directory):
    expected = load_file(run_directory / "cut/model.safetensors")
    torch.testing.assert_close(PaperCutTransformer.load(run_directory).half().state_dict(), expected, rtol=0, atol=0)


def test_stored_run_resumes_with_its_networks_and_optimizers(run_directory, dataset, run_cli):
    filenames = ("model.safetensors", "model_1.safetensors")
    stored_weights = {filename: load_file(run_directory / "state/2" / filename) for filename in filenames}
    stored_log = (run_directory / "losses.csv").read_text()

    run_cli("train", "cut", dataset, "-o", run_directory, "--steps", 3)

    log = (run_directory / "losses.csv").read_text()
    assert log.startswith(stored_log)
    rows = list(csv.DictReader(log.splitlines()))
    assert {row["loss"] for row in rows if row["step"] == "3"} == {row["loss"] for row in rows if row["step"] == "2"}
    for filename in filenames:
        weights = load_file(run_directory / "state/3" / filename)
        changes = [(weights[key] - stored).abs().max().item() for key, stored in stored_weights[filename].items()]
        # One step at a warm-up learning rate. The median excludes the normalization buffers, which change more.
        assert 0 < np.median(changes) < 1e-3
    for filename in ("optimizer.bin", "optimizer_1.bin"):
        optimizer_state = torch.load(run_directory / "state/3" / filename, weights_only=True)["state"]
        assert {entry["step"].item() for entry in optimizer_state.values()} == {3}


@pytest.mark.parametrize("name", CONFIG_FIELDS)
def test_purpose_and_state_dict_keys_match_format_1(name, dataset):
    with zipfile.ZipFile(STORED_DIRECTORY / "recipes-format-1.zip") as archive:
        expected = json.loads(archive.read(f"{name}.json"))
    description = describe_recipe(name, dataset)
    assert description["purpose"] == expected["purpose"]
    assert description["networks"] == expected["networks"]
