import numpy as np
import pytest
from PIL import Image

from models.errors import UserError
from models.segment.label_schemes import ANY_MOTIF_INDEX
from training.data.segment_discovery import discover_patterns


def list_filenames_by_split(root):
    splits = ("train", "val", "test")
    return [[pattern.sample.file.name for pattern in discover_patterns(root, split)] for split in splits]


def test_split_is_70_15_15_and_independent_of_location(tmp_path, write_segmentation_dataset):
    splits = list_filenames_by_split(write_segmentation_dataset(tmp_path / "first"))
    assert [len(filenames) for filenames in splits] == [14, 3, 3]
    assert len(set().union(*splits)) == 20
    assert list_filenames_by_split(write_segmentation_dataset(tmp_path / "second")) == splits


@pytest.mark.parametrize(
    ("mask_values", "subdirectory", "expected_label"),
    [((0, 255), "", ANY_MOTIF_INDEX), ((0, 1), "", ANY_MOTIF_INDEX), ((0, 255), "Plants", 2), ((0, 3), "", 3)],
)
def test_two_valued_mask_gets_class_from_value_or_subdirectory(
    tmp_path, write_segmentation_dataset, mask_values, subdirectory, expected_label
):
    pattern = discover_patterns(write_segmentation_dataset(tmp_path, mask_values, subdirectory), "val")[0]
    _, labels = pattern.load_arrays()
    assert set(np.unique(labels)) == {0, expected_label}
    assert pattern.has_class_labels() == (expected_label != ANY_MOTIF_INDEX)


def test_unknown_mask_values_require_class_table(tmp_path, write_segmentation_dataset):
    with pytest.raises(UserError, match="values 10, 90"):
        discover_patterns(write_segmentation_dataset(tmp_path, mask_values=(10, 90)), "train")
    (tmp_path / "classes.csv").write_text("Value;Class\n10;Background\n#5a5a5a;animal\n", encoding="utf-8-sig")
    _, labels = discover_patterns(tmp_path, "train")[0].load_arrays()
    assert set(np.unique(labels)) == {0, 1}


def test_class_table_applies_to_manifest(tmp_path):
    expected_labels = np.pad(np.kron(np.uint8([[1, 2]]), np.ones((8, 4), np.uint8)), 4)
    Image.new("RGB", (16, 16)).save(tmp_path / "a.png")
    (tmp_path / "labels/2020").mkdir(parents=True)
    Image.fromarray(np.uint8([0, 10, 90])[expected_labels]).save(tmp_path / "labels/2020/a.png")
    (tmp_path / "manifest.csv").write_text("file,mask,split\na.png,labels/2020/a.png,val")
    with pytest.raises(UserError, match=r"classes\.csv"):
        discover_patterns(tmp_path, "val")
    (tmp_path / "classes.csv").write_text("value,class\n10,animal\n90,plant")
    _, labels = discover_patterns(tmp_path, "val")[0].load_arrays()
    assert np.array_equal(labels, expected_labels)
