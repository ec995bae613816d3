import subprocess
import sys

import pytest

from training.registry import MODELS


def test_recipes_import_no_studio_or_benchmark_library():
    modules = ", ".join({entry.factory.partition(":")[0] for entry in MODELS.values()})
    code = f"import sys, {modules}; print({{'gradio', 'lpips', 'diffusers'}} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize(("model", "flag"), [("subject", "--without=rows"), ("pix2pix", "--size=paper")])
def test_train_rejects_flag_of_other_model(dataset_directory, tmp_path, model, flag, run_cli):
    error_output = run_cli("train", model, dataset_directory, "-o", tmp_path, flag, status=1).stderr
    assert f"{flag.partition('=')[0]} applies only to" in error_output
    assert f"not to {model}" in error_output
