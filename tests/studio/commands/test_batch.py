"""Output paths and in-place runs of the batch commands."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from models.results import encode_png
from studio.commands.batch import plan_output_paths

STEMS = st.sampled_from(["a", "A", "a-png", "a-jpg", "b"])
EXTENSIONS = st.sampled_from(["png", "PNG", "jpg"])


@given(st.sets(st.tuples(STEMS, EXTENSIONS), min_size=1))
def test_plan_output_paths_gives_each_input_distinct_path(tmp_path_factory, names):
    directory = tmp_path_factory.mktemp("in")
    for stem, extension in names:
        (directory / f"{stem}.{extension}").touch()
    result_paths = plan_output_paths(directory, directory / "out", ".svg")
    assert len({path.name.lower() for path in result_paths.values()}) == len(list(directory.iterdir()))
    assert all(result_path.stem.startswith(input_path.stem) for input_path, result_path in result_paths.items())


@pytest.mark.parametrize("command", ["segment", "product"])
def test_batch_replaces_only_its_own_results(run_cli, examples_directory, tmp_path, command):
    with Image.open(examples_directory / "horse.png") as horse_image:
        for directory in ("images", "masks"):
            (tmp_path / directory).mkdir()
            horse_image.resize((90, 70)).save(tmp_path / directory / "horse.png")
    original_content = (tmp_path / "masks/horse.png").read_bytes()
    arguments = (command, tmp_path / "images", "-o")
    assert "would overwrite the original" in run_cli(*arguments, tmp_path / "masks", status=1).stderr
    assert (tmp_path / "masks/horse.png").read_bytes() == original_content
    for _ in range(2):
        run_cli(*arguments, tmp_path / "out")
    assert "would overwrite" in run_cli("cut", tmp_path / "images", "-o", tmp_path / "out", status=1).stderr


def test_batch_treats_studio_download_as_input(horse_cut, run_cli, tmp_path):
    (tmp_path / "horse.png").write_bytes(encode_png(horse_cut.render_preview((1, 1))))
    assert "would overwrite the input" in run_cli("segment", tmp_path, "-o", tmp_path, status=1).stderr


def test_segment_deletes_stale_motifs_and_keeps_other_files(run_cli, examples_directory, tmp_path):
    run_cli("segment", examples_directory / "window.png", "-o", tmp_path / "a.png", "--motifs", "png")
    (tmp_path / "a-motifs/notes.txt").write_text("mine")
    run_cli("segment", examples_directory / "horse.png", "-o", tmp_path / "a.png", "--motifs", "svg")
    assert {path.suffix for path in (tmp_path / "a-motifs").iterdir()} == {".svg", ".txt"}
