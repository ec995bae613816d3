import click
import numpy as np
import pytest
from PIL import Image

from models.errors import UserError
from models.io.dataset_tables import DATASET_ENCODING
from studio.commands.dataset_encoding import add_encoding_option
from training.data.samples import DatasetSample, read_samples

LABELS = np.pad(np.kron(np.uint8([[1, 2]]), np.ones((8, 4), np.uint8)), 4)


def save_labels(path, values=(0, 255, 255), dtype=np.uint8):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.array(values, dtype)[LABELS]).save(path)
    return path


def read_pairs(directory):
    samples = read_samples(directory, "train") + read_samples(directory, "val")
    return sorted((sample.file.name, sample.mask and sample.mask.name) for sample in samples)


@pytest.mark.parametrize(("values", "dtype"), [((0, 255, 38), np.uint8), ((0, 1, 300), np.uint16)])
def test_load_matte_includes_every_label(tmp_path, values, dtype):
    sample = DatasetSample(tmp_path / "image.png", save_labels(tmp_path / "mask.png", values, dtype))
    assert np.array_equal(sample.load_matte((16, 16)), 255 * (LABELS > 0))


@pytest.mark.parametrize(
    ("image_directory", "mask_directory"),
    [(".", "."), ("images", "images"), ("images", "masks"), ("images/a", "masks/A"), ("images/a", "masks")],
)
def test_read_samples_pairs_masks_as_lama_does(tmp_path, image_directory, mask_directory):
    expected = [("a.png", "a_mask.png"), ("b.png", "b_mask001.png"), ("b.png", "b_mask002.png"), ("c.png", None)]
    for image_name, mask_name in expected:
        save_labels(tmp_path / image_directory / image_name)
        if mask_name:
            save_labels(tmp_path / mask_directory / mask_name)
    assert read_pairs(tmp_path) == expected


def test_read_samples_never_pairs_image_with_itself(tmp_path):
    for name in "ab":
        save_labels(tmp_path / "images" / f"{name}.png")
    (tmp_path / "masks").symlink_to(tmp_path / "images")
    assert read_pairs(tmp_path) == [("a.png", None), ("b.png", None)]
    (tmp_path / "manifest.csv").write_text("file,mask,split\nimages/a.png,images/a.png,train")
    with pytest.raises(UserError, match="is the image itself"):
        read_samples(tmp_path, "train")


@pytest.mark.parametrize(("spelling", "split"), [("Validation", "val"), ("valid", "val"), ("TRAINING", "train")])
def test_manifest_accepts_common_split_spellings(tmp_path, spelling, split):
    (tmp_path / "manifest.csv").write_text(f"file,split\na.png,{spelling}\nb.png,test")
    assert read_samples(tmp_path, split) == [DatasetSample(tmp_path / "a.png")]


@pytest.mark.parametrize("value", ["trian", ""])
def test_manifest_error_names_row_and_unknown_split(tmp_path, value):
    (tmp_path / "manifest.csv").write_text(f"file,split\na.png,train\nb.png,{value}")
    with pytest.raises(UserError, match=rf"manifest\.csv, row 3: .* not '{value}'"):
        read_samples(tmp_path, "train")


def test_encoding_option_applies_to_manifest_until_command_ends(tmp_path):
    (tmp_path / "manifest.csv").write_text("file,split\n紋樣.png,train", encoding="big5")

    @click.command()
    @add_encoding_option
    def list_samples():
        return read_samples(tmp_path, "train")

    assert list_samples(["--encoding", "big5"], standalone_mode=False) == [DatasetSample(tmp_path / "紋樣.png")]
    assert DATASET_ENCODING.get() is None


def test_read_samples_splits_plain_directory_and_pairs_by_name(dataset_directory):
    train_samples = read_samples(dataset_directory / "photos", "train")
    val_samples = read_samples(dataset_directory / "photos", "val")
    assert len(train_samples) == 3
    assert len(val_samples) == 1
    assert set(train_samples).isdisjoint(val_samples)
    assert all(sample.mask.stem == sample.file.stem for sample in train_samples)


def test_load_matte_scales_mask_of_ones_to_white(tmp_path):
    Image.fromarray(np.eye(8, dtype=np.uint8)).save(tmp_path / "mask.png")
    sample = DatasetSample(tmp_path / "unused.png", tmp_path / "mask.png")
    assert np.array_equal(sample.load_matte((8, 8)), 255 * np.eye(8))


def test_load_matte_rejects_other_aspect_ratio(tmp_path):
    sample = DatasetSample(tmp_path / "unused.png", save_labels(tmp_path / "mask.png"))
    with pytest.raises(UserError, match="another shape"):
        sample.load_matte((16, 8))


@pytest.mark.parametrize("gray_level", [0, 255])
def test_load_matte_uses_alpha_of_transparent_mask(tmp_path, gray_level):
    gray_and_alpha = np.dstack([np.full((8, 8), gray_level), 255 * np.eye(8)]).astype(np.uint8)
    Image.fromarray(gray_and_alpha).save(tmp_path / "mask.png")
    sample = DatasetSample(tmp_path / "unused.png", tmp_path / "mask.png")
    assert np.array_equal(sample.load_matte((8, 8)), 255 * np.eye(8))


def test_manifest_accepts_spreadsheet_delimiter_and_encoding(tmp_path):
    (tmp_path / "manifest.csv").write_text("File;Split;Label\n缠枝花卉纹.png;Train;牡丹花纹\n", encoding="gbk")
    assert read_samples(tmp_path, "train") == [DatasetSample(tmp_path / "缠枝花卉纹.png", label="牡丹花纹")]
