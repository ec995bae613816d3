"""Provenance marks, backups and atomic writes of the commands' output files."""

import errno
import io
import os
from pathlib import Path

import click
import pytest
from click.testing import CliRunner
from PIL import Image
from PIL.PngImagePlugin import putchunk

from models.io.output_marks import PNG_HEADER_SIZE, verify_mark
from models.results import SOFTWARE_NAME, encode_png
from studio.cli import ErrorHandlingGroup
from studio.commands.batch import JobOutput, plan_output_paths, run_batch
from studio.commands.options import add_file_options, overwrite_flag
from studio.commands.output_provenance import write_reports


def encode_result(suffix, level):
    if suffix == ".png":
        return encode_png(Image.new("L", (4, 4), level))
    return f"<svg><!-- {SOFTWARE_NAME} --><g id='{level}'/></svg>\n".encode()


@click.command("draw")
@add_file_options({})
@click.option("--level", default=0)
@click.option("--parts", default=0)
def draw_command(input_path, output, level, parts):
    """Run a batch job whose content depends only on `--level`, with `--parts` side files."""
    output_path = Path(output)
    if output_path.suffix:
        result_paths = {input_path: output_path}
    else:
        result_paths = plan_output_paths(input_path, output_path, ".png")

    def draw_image(path):
        click.echo(f"computing {path.name}")
        side_files = ((f"-parts/{index}.png", encode_result(".png", level)) for index in range(parts))
        content = encode_result(result_paths[path].suffix, level)
        return JobOutput(content, "done", side_files=side_files, side_directory="-parts")

    run_batch(result_paths, output, draw_image)


@click.command("report")
@click.argument("text")
@overwrite_flag
def report_command(text):
    write_reports({Path("out", name): text.encode() for name in ("a.csv", "b.md")})


def run_command(command_line, status=0):
    group = ErrorHandlingGroup(commands=[draw_command, report_command])
    result = CliRunner().invoke(group, command_line, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def read_files(directory="out"):
    return {path.as_posix(): path.read_bytes() for path in Path(directory).rglob("*") if path.is_file()}


def append_bytes(path):
    Path(path).write_bytes(Path(path).read_bytes() + b"\n")


def save_without_mark(path):
    Image.new("L", (4, 4), 99).save(path, "PNG")


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    Path("in").mkdir()
    Path("out").mkdir()
    Image.new("L", (4, 4)).save("in/a.jpg")


@pytest.mark.parametrize("edit_file", [append_bytes, save_without_mark])
@pytest.mark.parametrize(
    ("output", "edited_path"),
    [("out", "out/a.png"), ("out/a.png", "out/a.png"), ("out/a.svg", "out/a.svg"), ("out", "out/a-parts/1.png")],
)
def test_rerun_changes_no_file_after_edit(output, edited_path, edit_file):
    run_command(f"draw in/a.jpg -o {output} --parts 3")
    edit_file(edited_path)
    expected = read_files()
    (line,) = run_command(f"draw in/a.jpg -o {output} --parts 2 --level 9", status=1).stderr.splitlines()
    assert edited_path in line
    assert read_files() == expected


@pytest.mark.parametrize("output", ["out", "out/a.png"])
def test_unedited_results_are_replaced_deterministically(output):
    run_command(f"draw in/a.jpg -o {output} --parts 1")
    expected = read_files()
    run_command(f"draw in/a.jpg -o {output} --parts 2 --level 9")
    assert read_files()["out/a.png"] != expected["out/a.png"]
    run_command(f"draw in/a.jpg -o {output} --parts 1")
    assert read_files() == expected


def test_overwrite_replaces_edited_result_but_not_original():
    run_command("draw in -o out")
    expected = read_files()
    append_bytes("out/a.png")
    run_command("draw in -o out --overwrite")
    assert read_files() == expected
    save_without_mark("out/a.png")
    assert "would overwrite the original" in run_command("draw in -o out --overwrite", status=1).stderr


def test_edited_stale_side_file_is_kept():
    run_command("draw in -o out --parts 3")
    append_bytes("out/a-parts/2.png")
    assert "Kept out/a-parts/2.png" in run_command("draw in -o out --parts 1").stdout
    assert set(read_files()) == {"out/a.png", "out/a-parts/0.png", "out/a-parts/2.png"}


def test_named_foreign_file_is_replaced_and_backed_up():
    Path("out/a.svg").write_bytes(b"<svg/>")
    Path("out/a.svg.1.bak").write_bytes(b"older")
    assert "out/a.svg.2.bak" in run_command("draw in/a.jpg -o out/a.svg").stdout
    files = read_files()
    assert verify_mark(files.pop("out/a.svg"))
    assert files == {"out/a.svg.1.bak": b"older", "out/a.svg.2.bak": b"<svg/>"}


def test_named_empty_file_is_replaced_without_backup():
    Path("out/a.svg").touch()
    run_command("draw in/a.jpg -o out/a.svg")
    assert list(read_files()) == ["out/a.svg"]


@pytest.mark.parametrize(("output", "path"), [("out", "out/a.png"), ("out/a.svg", "out/a.svg")])
def test_result_without_digest_is_replaced_only_by_equal_content(output, path):
    content = encode_result(Path(path).suffix, level=5)
    if path.endswith(".png"):
        putchunk(chunk := io.BytesIO(), b"tEXt", b"Comment\0Made by heritage draw.")
        content = content[:PNG_HEADER_SIZE] + chunk.getvalue() + content[PNG_HEADER_SIZE:]
    Path(path).write_bytes(content)
    assert "--overwrite" in run_command(f"draw in/a.jpg -o {output} --level 6", status=1).stderr
    assert read_files() == {path: content}
    run_command(f"draw in/a.jpg -o {output} --level 5")
    assert verify_mark(Path(path).read_bytes())


def test_in_place_job_skips_its_edited_result():
    run_command("draw in -o in")
    append_bytes("in/a.png")
    expected = read_files("in")
    assert "was edited" in run_command("draw in -o in", status=1).stderr
    assert read_files("in") == expected


@pytest.mark.parametrize("error_number", [errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EACCES])
def test_storage_error_ends_job_and_leaves_no_partial_file(monkeypatch, error_number):
    Image.new("L", (4, 4)).save("in/b.jpg")
    write_bytes = Path.write_bytes

    def fail_after_side_file(path, content):
        write_bytes(path, content)
        if path.parent.name == "out":
            raise OSError(error_number, os.strerror(error_number))

    monkeypatch.setattr(Path, "write_bytes", fail_after_side_file)
    result = run_command("draw in -o out --parts 1", status=1)
    assert result.stdout == "computing a.jpg\n"
    assert result.stderr == f"Error: can't write out/a.png: {os.strerror(error_number)}\n"
    assert read_files() == {}


def test_skipped_entries_are_named():
    Path("in/scans").mkdir()
    for name in ("b.psd", ".DS_Store"):
        Path("in", name).touch()
    assert run_command("draw in -o out").stdout.splitlines()[0].endswith(": b.psd, scans")


def test_reports_are_replaced_until_one_is_edited():
    run_command("report one")
    run_command("report two")
    Path("out/b.md").write_bytes(b"edited")
    assert "b.md was edited" in run_command("report three", status=1).stderr
    assert read_files() == {"out/a.csv": b"two", "out/b.md": b"edited"}
    run_command("report three --overwrite")
    assert read_files() == {"out/a.csv": b"three", "out/b.md": b"three"}


def test_unrecorded_report_is_backed_up():
    Path("out/a.csv").write_bytes(b"mine")
    run_command("report one")
    assert read_files() == {"out/a.csv": b"one", "out/a.csv.1.bak": b"mine", "out/b.md": b"one"}


def test_edited_tiff_is_not_replaced(run_cli):
    Image.new("CMYK", (32, 32), (9, 80, 9, 9)).save("in/scan.tif")
    mask = Image.new("L", (32, 32))
    mask.paste(255, (8, 8, 12, 12))
    mask.save("mask.png")
    arguments = ("restore", "in/scan.tif", "--mask", "mask.png", "--method", "telea", "-o", "out")
    for _ in range(2):
        run_cli(*arguments)
    append_bytes("out/scan.tif")
    expected = read_files()
    assert "was edited" in run_cli(*arguments, status=1).stderr
    assert read_files() == expected
