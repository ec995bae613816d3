"""Write the files of a batch job without replacing an input, an original or an edited result."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import click

from models.errors import UserError
from models.inputs.mask_pairing import normalize_stem
from models.io.files import get_file_id, translate_write_errors, write_files_atomically
from studio.commands.options import is_overwrite_enabled
from studio.commands.output_provenance import (
    FileState,
    get_file_state,
    is_previous_output,
    is_unedited_result,
    mark_output,
    plan_backup,
    record_output,
    report_backup,
    require_unedited,
)


class OutputWriter:
    """Holds the paths of one command run. `output_path` is the value of `-o`, a file or a directory."""

    def __init__(self, output_path: Path, input_paths: Iterable[Path], result_paths: Iterable[Path]) -> None:
        self._output_path = output_path
        self._input_ids = {get_file_id(path) for path in input_paths} - {None}
        self._result_keys = {normalize_stem(str(path)) for path in result_paths}
        self._written_ids: set[tuple[int, int] | None] = set()

    def check_result_path(self, input_path: Path, result_path: Path, content: bytes | None = None) -> FileState:
        """Return the state of `result_path`, or raise `UserError` if `content` must not replace that file."""
        if (file_id := get_file_id(result_path)) in self._input_ids:
            raise UserError(f"{input_path.name}: its result would overwrite the input {result_path}; choose another -o")
        if file_id in self._written_ids:
            raise UserError(f"{result_path} is the name of another result; choose another -o")
        is_named = result_path == self._output_path
        is_among_inputs = get_file_id(result_path.parent) == get_file_id(input_path.parent)
        state = get_file_state(result_path, is_named=is_named)
        if state is FileState.FOREIGN and (is_among_inputs or not is_named):
            raise UserError(
                f"{input_path.name}: its result would overwrite the original or edited file {result_path}; "
                "move it, or choose another -o"
            )
        require_unedited(result_path, state, content)
        return state

    def write_result(
        self, input_path: Path, result_path: Path, content: bytes, side_files: Iterable[tuple[Path, bytes]]
    ) -> None:
        """Write a result and its (path, content) side files, or none of them if one can't be written."""
        state = self.check_result_path(input_path, result_path, content)
        marked_content = mark_output(content)
        backup = plan_backup(result_path, marked_content) if state is FileState.FOREIGN else None
        written_paths = [result_path]

        def generate_files() -> Iterator[tuple[Path, bytes]]:
            for path, side_content in side_files:
                self._check_side_path(path, side_content)
                written_paths.append(path)
                yield path, mark_output(side_content)
            if backup:
                yield backup
            yield result_path, marked_content

        write_files_atomically(generate_files())
        self._written_ids.update(map(get_file_id, written_paths))
        if backup:
            report_backup(backup)
        if result_path == self._output_path:
            record_output(result_path, marked_content)

    def delete_stale_files(self, directory: Path) -> None:
        """Delete the unedited files that earlier runs wrote to `directory` and this run did not replace."""
        retained_ids = self._input_ids | self._written_ids
        for path in sorted(directory.glob("*")):
            if get_file_id(path) in retained_ids or not is_previous_output(path):
                continue
            if is_overwrite_enabled() or is_unedited_result(path):
                with translate_write_errors(path):
                    path.unlink()
            else:
                click.echo(f"Kept {click.format_filename(path)} from an earlier run, because it may have been edited")

    def _check_side_path(self, path: Path, content: bytes) -> None:
        file_id = get_file_id(path)
        if normalize_stem(str(path)) in self._result_keys or file_id in self._input_ids or file_id in self._written_ids:
            raise UserError(f"{path} is the name of an input or of another result; choose another -o")
        if (state := get_file_state(path)) is FileState.FOREIGN:
            raise UserError(f"{path} exists and isn't a result of this command; move it, or choose another -o")
        require_unedited(path, state, content)
