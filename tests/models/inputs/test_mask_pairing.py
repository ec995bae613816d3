import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from models.errors import UserError
from models.inputs.case_directories import find_companion_files, find_content_images
from models.inputs.mask_pairing import LABEL_TAGS, pair_masks


def create_files(directory, names):
    directory.mkdir(exist_ok=True)
    for name in names:
        (directory / name).touch()
    return [directory / name for name in names]


def get_names(pairs):
    return {image.name: [mask.name for mask in masks] for image, masks in pairs.items()}


@pytest.mark.parametrize("name", ["a.png", "A.tif", "a_mask.png", "a-mask.png", "a_mask001.png", "a_MASK_2.png"])
def test_mask_names_pair(tmp_path, name):
    images = create_files(tmp_path / "images", ["a.jpg", "b.jpg"])
    assert get_names(pair_masks(images, create_files(tmp_path / "masks", [name]))) == {"a.jpg": [name], "b.jpg": []}


def test_unicode_normalization_is_ignored(tmp_path):
    (image,) = create_files(tmp_path / "images", ["café.jpg"])
    masks = create_files(tmp_path / "masks", [unicodedata.normalize("NFD", "café_mask.png")])
    assert pair_masks([image], masks) == {image: masks}


def test_ground_truth_pairs_only_for_segmentation(tmp_path):
    image, truth = create_files(tmp_path, ["a.png", "a_gt.png"])
    assert pair_masks([image], [truth]) == {image: []}
    assert pair_masks([image], [truth], LABEL_TAGS) == {image: [truth]}


def test_image_whose_name_ends_in_mask_keeps_its_own_mask(tmp_path):
    files = create_files(tmp_path, ["opera.png", "opera_mask.png", "opera_mask_mask.png"])
    assert get_names(pair_masks(files, files)) == {"opera.png": [], "opera_mask.png": ["opera_mask_mask.png"]}
    masks = create_files(tmp_path / "masks", ["opera.png", "opera_mask.png"])
    assert pair_masks(files[:2], masks) == {files[0]: [masks[0]], files[1]: [masks[1]]}


@pytest.mark.parametrize("link_method", ["symlink_to", "hardlink_to"])
@pytest.mark.parametrize("name", ["a.png", "a_mask.png"])
def test_link_to_the_image_is_not_its_mask(tmp_path, link_method, name):
    (image,) = create_files(tmp_path / "images", ["a.png"])
    getattr(tmp_path / name, link_method)(image)
    assert pair_masks([image], [tmp_path / name]) == {image: []}


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.sets(st.from_regex(r"[ab](_mask(00[12])?){0,2}\.(png|jpg)", fullmatch=True)))
def test_each_file_of_a_shared_directory_is_either_an_image_or_a_mask(tmp_path_factory, names):
    files = create_files(tmp_path_factory.mktemp("shared"), sorted(names))
    pairs = pair_masks(files, files)
    masks = {mask for candidates in pairs.values() for mask in candidates}
    assert masks.isdisjoint(pairs)
    assert masks.union(pairs) == set(files)


def test_benchmark_directories_pair_lama_names(tmp_path):
    create_files(tmp_path / "content", ["a.png", "a_mask001.png", "b.png", "b_mask.png"])
    (tmp_path / "mask").symlink_to(tmp_path / "content")
    masks = find_companion_files(tmp_path / "mask", find_content_images(tmp_path))
    assert {case: path.name for case, path in masks.items()} == {"a": "a_mask001.png", "b": "b_mask.png"}


def test_single_benchmark_mask_applies_to_all_cases(tmp_path):
    create_files(tmp_path / "content", ["a.png", "b.png"])
    (mask,) = create_files(tmp_path / "mask", ["hole.png"])
    assert find_companion_files(tmp_path / "mask", find_content_images(tmp_path)) == {"a": mask, "b": mask}


@pytest.mark.parametrize(
    ("mask_names", "message"),
    [(["a_mask.png"], "named b or b_mask"), (["a_mask1.png", "a_mask2.png", "b.png"], "a_mask1.png, a_mask2.png")],
)
def test_missing_or_ambiguous_benchmark_mask_is_an_error(tmp_path, mask_names, message):
    create_files(tmp_path / "content", ["a.png", "b.png"])
    create_files(tmp_path / "mask", mask_names)
    with pytest.raises(UserError, match=message):
        find_companion_files(tmp_path / "mask", find_content_images(tmp_path))
