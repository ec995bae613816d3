"""Study creation from a directory, from registered methods and from a ZIP archive."""

import io
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from models.errors import UserError
from studio.study.creation import create_study
from studio.study.store import StudyStore
from studio.study.zip_import import create_study_from_zip


@pytest.fixture
def store(tmp_path):
    return StudyStore(str(tmp_path / "studies.sqlite"))


@pytest.fixture
def directory(study_directory, tmp_path):
    return shutil.copytree(study_directory, tmp_path / "study")


def test_stimuli_are_stored_and_do_not_identify_methods(store, directory):
    study = create_study(store, directory, "s")
    shutil.rmtree(directory)
    assert [(case.name, case.category) for case in study.cases] == [("lotus", "plant"), ("tiger", "animal")]
    files = [store.get_stimulus(study.address, 0, str(method_index)) for method_index in range(3)]
    images = [Image.open(io.BytesIO(file)) for file in files]
    assert (
        len({(len(file), image.size, image.format, image.mode) for file, image in zip(files, images, strict=True)}) == 1
    )
    assert images[0].size == (256, 256)
    assert not any(image.info for image in images)
    assert b"method" not in b"".join(files)
    channels = [np.mean(image, axis=(0, 1)).argmax() for image in images]
    assert [("redmethod", "greenmethod", "bluemethod")[channel] for channel in channels] == study.methods


def test_registered_methods_combine_with_directories(store, examples_directory, tmp_path):
    for name in ("content", "external"):
        (tmp_path / name).mkdir()
        shutil.copy(examples_directory / "horse.png", tmp_path / name)
    study = create_study(store, tmp_path, "s", method_specs=["heritage:preset=cloud, ornament=1"])
    prediction = Image.open(io.BytesIO(store.get_stimulus(study.address, 0, str(1 - study.methods.index("external")))))
    red, _, blue = np.mean(prediction, axis=(0, 1))
    assert prediction.size == (400, 328)
    assert blue > red + 10


@pytest.mark.parametrize(
    ("relative_path", "content", "message"),
    [
        ("methods/redmethod/tiger.png", None, "redmethod has no picture named tiger"),
        ("methods/redmethod/tiger.png", "text", "redmethod/tiger.png: not a picture"),
        ("content/Tiger.png", "", "would be the case"),
        ("cases.csv", "case,category\nlion,animal", "row 2: the content directory has no case 'lion'"),
        ("study.toml", "completion_cod = 'A'", "completion_cod: Extra inputs"),
        ("study.toml", "title = ", "not valid TOML"),
        ("study.toml", "criteria = [{name = 'A'}, {name = 'a'}]", "names must be unique"),
    ],
)
def test_invalid_directory_creates_no_study(store, directory, relative_path, content, message):
    if content is None:
        (directory / relative_path).unlink()
    else:
        (directory / relative_path).write_text(content)
    with pytest.raises(UserError, match=message):
        create_study(store, directory, "s")
    assert store.list_studies() == []


def test_categories_are_case_insensitive(store, directory):
    (directory / "cases.csv").write_text("case,category\ntiger,Animal\nlotus,animal\n")
    assert {case.category for case in create_study(store, directory, "s").cases} == {"Animal"}


@pytest.mark.parametrize("encoding", ["gbk", "utf-8"])
def test_zip_import_decodes_chinese_names(store, directory, encoding):
    name = "本文的方法".encode(encoding)
    placeholder = "x" * len(name)
    (directory / "methods/redmethod").rename(directory / "methods" / placeholder)
    archive_bytes = (
        Path(shutil.make_archive(str(directory), "zip", directory)).read_bytes().replace(placeholder.encode(), name)
    )
    assert "本文的方法" in create_study_from_zip(store, io.BytesIO(archive_bytes), "s", "ranking", ()).methods
