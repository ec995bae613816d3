from contextlib import closing

import numpy as np
import pandas as pd
import pypdfium2
from PIL import Image

METHOD_ARGUMENTS = ("--method", "threshold", "--method", "heritage:ornament=0")


def read_pdf_text(path):
    with closing(pypdfium2.PdfDocument(path)) as document:
        return document[0].get_textpage().get_text_range()


def test_compare_writes_figures_scores_and_study_directory(run_cli, examples_directory, tmp_path):
    input_path = examples_directory / "horse.png"
    added_path = tmp_path / "CAST $x_1$.png"
    with Image.open(input_path) as image:
        image.save(added_path)
    output_directory = tmp_path / "out"
    options = (*METHOD_ARGUMENTS, "--add", added_path, "--style", examples_directory / "window.png")
    run_cli("compare", input_path, "-o", output_directory, *options)

    scores = pd.read_csv(output_directory / "scores.csv").set_index("method")
    assert scores.loc["CAST $x_1$", "ssim"] > 0.99
    assert scores.loc["heritage:ornament=0", "loose_pieces"] == 0
    assert scores["seconds"].notna().tolist() == [True, True, False]
    figure_text = read_pdf_text(output_directory / "figure.pdf")
    for label in ("Input", "Style", "Threshold", "CAST $x_1$"):
        assert label in figure_text
    with Image.open(output_directory / "figure.png") as figure:
        assert figure.width > 2000

    result = run_cli("study", "create", output_directory, "--database", tmp_path / "studies.sqlite")
    assert "Cases: 1, methods: 3" in result.stdout
    assert "is not empty" in run_cli("compare", input_path, "-o", output_directory, status=1).stderr


def test_compare_writes_hidden_names_only_to_key(run_cli, examples_directory, tmp_path):
    options = ("--method", "photo", "--method", "threshold", "--hide-names")
    run_cli("compare", examples_directory / "horse.png", "-o", tmp_path, *options)
    assert read_pdf_text(tmp_path / "figure.pdf").split() == ["Input", "A", "B"]
    assert sorted(pd.read_csv(tmp_path / "key.csv")["method"]) == ["Threshold", "Unchanged photo"]


def test_compare_continues_after_method_rejects_input(run_cli, tmp_path):
    Image.new("RGB", (64, 64), "white").save(tmp_path / "blank.png")
    result = run_cli("compare", tmp_path / "blank.png", "-o", tmp_path / "out", *METHOD_ARGUMENTS, status=1)
    assert "the picture is blank" in result.stderr
    assert pd.read_csv(tmp_path / "out/scores.csv")["method"].tolist() == ["Threshold"]


def test_compare_scores_restoration_on_synthetic_damage(run_cli, examples_directory, tmp_path):
    with Image.open(examples_directory / "kawung.jpg") as image:
        image.reduce(3).save(tmp_path / "cloth.png")
    options = ("--task", "restore", "--method", "heritage", "--method", "telea")
    run_cli("compare", tmp_path / "cloth.png", "-o", tmp_path / "out", *options)
    heritage_psnr, telea_psnr = pd.read_csv(tmp_path / "out/scores.csv")["hole_psnr"]
    assert heritage_psnr > telea_psnr + 5


def test_compare_excludes_16_bit_mask_from_cases_and_saves_it_in_white(run_cli, examples_directory, tmp_path):
    with Image.open(examples_directory / "kawung.jpg") as image:
        image.resize((64, 64)).save(tmp_path / "cloth.png")
    mask = np.zeros((64, 64), np.uint16)
    mask[16:32, 16:32] = 1
    Image.fromarray(mask).save(tmp_path / "damage.png")
    options = ("--task", "restore", "--method", "telea", "--mask", tmp_path / "damage.png")
    run_cli("compare", tmp_path, "-o", tmp_path / "out", *options)
    assert pd.read_csv(tmp_path / "out/scores.csv")["case"].tolist() == ["cloth"]
    with Image.open(tmp_path / "out/mask/cloth.png") as image:
        saved_mask = image.convert("L").resize((64, 64), Image.Resampling.NEAREST)
    assert np.array_equal(np.asarray(saved_mask) > 127, mask)
