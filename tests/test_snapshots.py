"""Each method's output on the bundled examples, downsampled and compared with a stored snapshot.

Set HERITAGE_UPDATE_SNAPSHOTS=1 to rewrite the files in tests/snapshots after an intended change.
"""

import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

SNAPSHOT_DIRECTORY = Path(__file__).with_name("snapshots")
SNAPSHOT_SIZE = (48, 48)
INPUT_SIZE = (192, 192)
RESIZED_EXAMPLES = ("wax-dye.jpg", "window.png", "torn.jpg", "coffee.jpg", "damage.png")

# Name: (command line, tolerance). A tolerance is a mean absolute error in 8-bit levels, and allows for the
# difference between bfloat16 and float32 inference.
CASES = {
    # Medallion motifs depend on the parity of the subject's area, so only the silhouette is cut with ornament:
    # its mask is its alpha channel, which no network changes.
    "cut-photo": ("cut cat.jpg --ornament 0", 7),
    "cut-silhouette": ("cut silhouette.png", 2),
    "cut-paper1": ("cut cat.jpg --method paper1", 1),
    "cut-s2wat-like": ("cut cat.jpg --method s2wat-like", 1),
    "cut-stytr2-like": ("cut cat.jpg --method stytr2-like", 1),
    "cut-pix2pix": ("cut cat.jpg --method pix2pix", 1),
    "cut-diffusion": ("cut cat.jpg --method diffusion --steps 2", 1),
    "segment": ("segment wax-dye.png", 1),
    "segment-segformer": ("segment wax-dye.png --method segformer", 2),
    "restore": ("restore torn.png --mask damage.png", 0.05),
    "restore-nonrepeating": ("restore coffee.png --mask damage.png", 0.05),
    "restore-repeats": ("restore torn.png --mask damage.png --method repeats", 0.05),
    "restore-telea": ("restore torn.png --mask damage.png --method telea", 0.05),
    "restore-patchmatch": ("restore torn.png --mask damage.png --method patchmatch", 0.05),
    "stylize": ("stylize window.png --preset ikat", 0.8),
    "stylize-patches": ("stylize window.png --preset ikat --method patches", 0.8),
    "stylize-colour-transfer": ("stylize window.png --preset ikat --method colour-transfer", 0.1),
    "product": ("product wax-dye.png --product phone-case --placing repeat", 0.1),
}


def read_thumbnail(path):
    with Image.open(path) as image:
        return image.convert("RGB").resize(SNAPSHOT_SIZE, Image.Resampling.BOX)


@pytest.fixture(scope="module")
def input_directory(tmp_path_factory, examples_directory):
    directory = tmp_path_factory.mktemp("snapshot-inputs")
    (examples_directory / "cat.jpg").copy_into(directory)
    with Image.open(examples_directory / "horse.png") as horse:
        Image.merge("LA", (horse, ImageOps.invert(horse))).save(directory / "silhouette.png")
    for name in RESIZED_EXAMPLES:
        with Image.open(examples_directory / name) as image:
            image.resize(INPUT_SIZE).save((directory / name).with_suffix(".png"))
    return directory


@pytest.mark.parametrize("name", CASES)
def test_output_matches_snapshot(name, run_cli, input_directory, tmp_path, monkeypatch):
    command_line, tolerance = CASES[name]
    output_path = tmp_path / "output.png"
    snapshot_path = SNAPSHOT_DIRECTORY / f"{name}.png"
    monkeypatch.chdir(input_directory)
    run_cli(*command_line.split(), "-o", output_path)
    actual = read_thumbnail(output_path)
    if os.environ.get("HERITAGE_UPDATE_SNAPSHOTS") == "1":
        actual.save(snapshot_path, optimize=True)
    error = np.abs(np.asarray(actual, float) - np.asarray(read_thumbnail(snapshot_path), float)).mean()
    assert error <= tolerance, f"{output_path} differs from {snapshot_path} by a mean of {error:.2f} levels"


def test_every_snapshot_has_case():
    assert {path.stem for path in SNAPSHOT_DIRECTORY.glob("*.png")} == set(CASES)
