from models.cut.network.transformer import PaperCutTransformer
from training.recipes.cut import LOSS_WEIGHTS


def test_ablation_removes_network_part_and_loss(dataset_directory, tmp_path, run_cli, read_logged_loss_names):
    flags = ["--steps", 2, "--without", "fourier", "--without", "contrastive"]
    run_cli("train", "cut", dataset_directory, "-o", tmp_path, *flags)
    assert read_logged_loss_names(tmp_path) == {*LOSS_WEIGHTS, "critic"} - {"contrastive"}
    assert not any("fourier" in key for key in PaperCutTransformer.load(tmp_path).state_dict())
    assert (tmp_path / "samples.png").exists()
    assert (tmp_path / "losses.html").exists()


def test_ablation_of_adversarial_loss_removes_discriminator(
    dataset_directory, tmp_path, run_cli, read_logged_loss_names
):
    run_cli("train", "cut", dataset_directory, "-o", tmp_path, "--steps", 1, "--without", "adversarial")
    assert read_logged_loss_names(tmp_path) == LOSS_WEIGHTS.keys() - {"adversarial"}
