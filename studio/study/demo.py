"""The Study tab's demo study, generated from the example images on first use."""

import shutil
import tempfile
from pathlib import Path

from models.cut.options import CutOptions
from models.pictures import read_picture
from models.registry import find_method
from studio.examples import EXAMPLES_DIRECTORY
from studio.study.creation import create_study
from studio.study.design import Study
from studio.study.store import StudyStore
from studio.web.model_cache import load_predictor

DEMO_STUDY_NAME = "studio-demo"
CATEGORY_BY_FILE_NAME = {"astronaut.jpg": "portrait", "pagoda.jpg": "architecture"}
METHOD_SPECS = ("heritage:ornament=0", "heritage", "heritage:ornament=1", "heritage:frame=round")


def ensure_demo_study(store: StudyStore) -> Study:
    """Return the demo study, and create it if `store` does not have it."""
    for study in store.list_studies():
        if study.name == DEMO_STUDY_NAME and sorted(study.methods) == sorted(METHOD_SPECS):
            return study
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory)
        _write_demo_inputs(directory)
        return create_study(store, directory, DEMO_STUDY_NAME, method_specs=METHOD_SPECS, load_predictor=load_predictor)


def _write_demo_inputs(directory: Path) -> None:
    for name in ("content", "style"):
        (directory / name).mkdir()
    for file_name in CATEGORY_BY_FILE_NAME:
        shutil.copy(EXAMPLES_DIRECTORY / file_name, directory / "content")
    rows = "".join(f"{file_name},{category}\n" for file_name, category in CATEGORY_BY_FILE_NAME.items())
    (directory / "cases.csv").write_text(f"case,category\n{rows}")
    predictor = load_predictor(find_method("cut"))
    options = CutOptions(symmetry="flower-8", frame="round")
    result = predictor(read_picture(EXAMPLES_DIRECTORY / "dahlia.jpg"), options, None)
    result.render_preview((1, 1)).save(directory / "style/window-flower.png")
