from PIL import Image


def test_restore_refuses_unsuitable_container_before_loading_model(run_cli, tmp_path):
    """`tmp_path` is no checkpoint, so loading it would give another error."""
    Image.new("CMYK", (32, 32), (10, 80, 120, 0)).save(tmp_path / "scan.tif")
    mask = Image.new("L", (32, 32))
    mask.paste(255, (8, 8, 16, 16))
    mask.save(tmp_path / "mask.png")
    arguments = ("--mask", tmp_path / "mask.png", "--checkpoint", tmp_path, "-o", tmp_path / "restored.png")
    result = run_cli("restore", tmp_path / "scan.tif", *arguments, status=1)
    assert "name the result .tif" in result.stderr
