import hashlib

from training.data.fingerprints import fingerprint_dataset


def test_fingerprint_covers_images_tables_and_manifest_files_only(tmp_path):
    expected_contents = {
        "images/a.png": b"image",
        "../external.png": b"external image",
        "manifest.csv": b"file,split\nimages/a.png,train\n../external.png,val",
    }
    ignored_contents = dict.fromkeys(("notes.txt", ".hidden/b.png", "cache/c.png"), b"ignored")
    data_directory = tmp_path / "data"
    for name, content in (expected_contents | ignored_contents).items():
        (data_directory / name).parent.mkdir(parents=True, exist_ok=True)
        (data_directory / name).write_bytes(content)
    expected = {name: hashlib.sha256(content).hexdigest() for name, content in expected_contents.items()}
    assert fingerprint_dataset(data_directory, excluded_directory=data_directory / "cache") == expected
