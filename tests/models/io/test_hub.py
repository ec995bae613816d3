"""Downloads and uploads, through the real client library and a mock Hub server."""

import os
import socket
import subprocess
import sys
import threading

import pytest
import torch
from huggingface_hub import constants
from PIL import Image

from models.errors import UserError
from models.io import hub as hub_client
from models.nn import backbones
from models.nn.checkpoints import download_checkpoint, publish_checkpoint, resolve_checkpoint_directory
from models.paths import BUNDLED_WEIGHTS_DIRECTORY
from models.segment.networks.model import SegmentNetwork
from models.segment.networks.segformer import PRETRAINED
from tests.models.io.hub_server import HubServer
from training.config import TrainingConfig
from training.data.sam_pseudo_labels import TEACHER_REPOSITORY
from training.registry import create_recipe

REPOSITORY = "owner/weights"


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with HubServer() as server:
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01}).start()
        monkeypatch.setattr(constants, "ENDPOINT", server.url)
        monkeypatch.setattr(
            constants, "HUGGINGFACE_CO_URL_TEMPLATE", server.url + "/{repo_id}/resolve/{revision}/{filename}"
        )
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_XET", True)
        monkeypatch.setattr(hub_client, "_resolved_commits", {})
        monkeypatch.setenv("HF_TOKEN", "hf_test")
        yield server
        server.responding.set()
        server.shutdown()


def simulate_restart():
    hub_client._resolved_commits.clear()


def commit_models(hub, weights, *names):
    files = {"config.json": b"{}", "model.safetensors": weights}
    return hub.add_commit(REPOSITORY, {f"{name}/{filename}": files[filename] for name in names for filename in files})


def read_weights(source, name="subject"):
    return (resolve_checkpoint_directory(source, name) / "model.safetensors").read_bytes()


def test_each_new_process_gets_the_latest_upload(hub, tmp_path):
    code = f"""
from models.io.hub import download_snapshot
print((download_snapshot("{REPOSITORY}@main", ["file"]) / "file").read_text())
"""
    environment = os.environ | {"HF_ENDPOINT": hub.url, "HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": "0"}
    for expected in ("old", "new"):
        hub.add_commit(REPOSITORY, {"file": expected.encode()})
        assert subprocess.check_output([sys.executable, "-c", code], env=environment, text=True).strip() == expected


@pytest.mark.parametrize("source", [REPOSITORY, f"{REPOSITORY}@main"])
def test_branch_is_resolved_once_per_process(hub, source):
    old_commit = commit_models(hub, b"old", "subject")
    assert read_weights(source) == b"old"
    commit_models(hub, b"new", "subject")
    hub.requested_paths.clear()
    assert read_weights(REPOSITORY) == b"old"
    assert hub.requested_paths == []
    simulate_restart()
    assert read_weights(source) == b"new"
    assert read_weights(f"{REPOSITORY}@{old_commit}") == b"old"


def test_lookup_in_partial_repository_keeps_other_models_at_their_commit(hub, monkeypatch):
    monkeypatch.setenv("HERITAGE_WEIGHTS", REPOSITORY)
    commit_models(hub, b"old", "subject", "cut")
    assert read_weights(None) == b"old"
    commit_models(hub, b"new", "subject", "cut", "tracer")
    assert resolve_checkpoint_directory(None, "tracer") == BUNDLED_WEIGHTS_DIRECTORY / "tracer"
    assert read_weights(None, "cut") == b"old"
    assert read_weights(None) == b"old"


def test_lookup_of_absent_model_leaves_the_others_usable_offline(hub, monkeypatch):
    monkeypatch.setenv("HERITAGE_WEIGHTS", REPOSITORY)
    commit_models(hub, b"custom", "subject", "cut")
    assert resolve_checkpoint_directory(None, "tracer") == BUNDLED_WEIGHTS_DIRECTORY / "tracer"
    simulate_restart()
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert [read_weights(None, name) for name in ("subject", "cut")] == [b"custom", b"custom"]
    assert resolve_checkpoint_directory(None, "tracer") == BUNDLED_WEIGHTS_DIRECTORY / "tracer"


@pytest.mark.parametrize("failure", ["offline mode", "refused connection", "timeout", 429, 503])
def test_unavailable_hub_gives_the_last_downloaded_commit(hub, monkeypatch, caplog, failure):
    for weights in (b"first", b"second"):
        commit = commit_models(hub, weights, "subject")
        read_weights(REPOSITORY)
        simulate_restart()
    commit_models(hub, b"third", "subject")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        match failure:
            case "offline mode":
                monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
            case "refused connection":
                monkeypatch.setattr(constants, "ENDPOINT", f"http://127.0.0.1:{closed.getsockname()[1]}")
            case "timeout":
                monkeypatch.setattr(hub_client, "RESOLVE_TIMEOUT_SECONDS", 0.05)
                hub.responding.clear()
            case status:
                hub.failures["/"] = status
        assert read_weights(REPOSITORY) == b"second"
    assert (commit[:8] in caplog.text) == (failure != "offline mode")


def test_failed_download_leaves_the_previous_commit_usable_offline(hub, monkeypatch):
    commit_models(hub, b"old", "subject")
    read_weights(REPOSITORY)
    simulate_restart()
    commit_models(hub, b"new", "subject")
    hub.failures["model.safetensors"] = 403
    with pytest.raises(UserError, match="HTTP 403"):
        read_weights(REPOSITORY)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert read_weights(REPOSITORY) == b"old"


@pytest.mark.parametrize("route", ["/revision/", "/tree/", "/resolve/"])
@pytest.mark.parametrize(("status", "cause"), [(401, "hf auth login"), (403, "denied"), (404, "does not exist")])
def test_http_error_is_reported_with_its_status(hub, route, status, cause):
    commit_models(hub, b"old", "subject")
    read_weights(REPOSITORY)
    simulate_restart()
    commit_models(hub, b"new", "subject")
    hub.failures[route] = status
    with pytest.raises(UserError, match=rf"^{REPOSITORY}: .*\(HTTP {status}\).*{cause}") as raised:
        read_weights(REPOSITORY)
    assert "network" not in str(raised.value)


def test_unknown_revision_is_named_as_the_cause(hub):
    commit_models(hub, b"weights", "subject")
    with pytest.raises(UserError, match=r"@v2: the repository has no such branch, tag or commit \(HTTP 404\)"):
        read_weights(f"{REPOSITORY}@v2")


@pytest.mark.parametrize("source", [REPOSITORY, backbones.DINO_REPOSITORY])
def test_offline_mode_with_empty_cache_names_the_variable(hub, monkeypatch, source):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(UserError, match="HF_HUB_OFFLINE is set"):
        download_checkpoint(source)


def test_every_default_backbone_is_pinned():
    expected = {
        backbones.DINO_REPOSITORY,
        backbones.VGG_REPOSITORY,
        backbones.INCEPTION_REPOSITORY,
        backbones.RESNET_REPOSITORY,
        TEACHER_REPOSITORY,
        PRETRAINED["swin"],
    }
    assert set(hub_client.PINNED_REVISIONS) == expected


def test_pinned_backbone_ignores_main_and_needs_no_request_once_cached(hub, monkeypatch):
    commit = hub.add_commit(backbones.DINO_REPOSITORY, {"config.json": b"{}", "model.safetensors": b"pinned"})
    monkeypatch.setitem(hub_client.PINNED_REVISIONS, backbones.DINO_REPOSITORY, commit)
    hub.add_commit(backbones.DINO_REPOSITORY, {"model.safetensors": b"later"})
    snapshot = download_checkpoint(backbones.DINO_REPOSITORY)
    assert (snapshot / "model.safetensors").read_bytes() == b"pinned"
    simulate_restart()
    hub.requested_paths.clear()
    assert download_checkpoint(backbones.DINO_REPOSITORY) == snapshot
    assert hub.requested_paths == []


@pytest.fixture
def patterns(tmp_path):
    """A segmentation data set of seven patterns, which is the minimum."""
    for directory in ("images", "masks"):
        (tmp_path / "patterns" / directory).mkdir(parents=True)
        for index in range(7):
            image = Image.new("L", (64, 64))
            image.paste(255, (8, 8, 40 + index, 40))
            image.save(tmp_path / "patterns" / directory / f"{index}.png")
    return tmp_path / "patterns"


def test_pushed_checkpoint_replaces_the_cached_one(hub, patterns, tmp_path, run_cli):
    publish_checkpoint(BUNDLED_WEIGHTS_DIRECTORY / "segformer", REPOSITORY)
    assert read_weights(REPOSITORY, "segformer") == read_weights(BUNDLED_WEIGHTS_DIRECTORY, "segformer")
    run_cli("train", "segformer", patterns, "-o", tmp_path / "run", "--steps", 1, "--push-to", REPOSITORY)
    expected = SegmentNetwork.load(tmp_path / "run", "segformer").state_dict()
    downloaded = SegmentNetwork.load(f"{REPOSITORY}@main", "segformer").state_dict()
    torch.testing.assert_close(downloaded, expected, rtol=0, atol=0)
    assert {request["visibility"] for request in hub.creation_requests} == {"private"}
    filenames = {"config.json", "model.safetensors", "README.md", "losses.csv"}
    assert set(hub.commits[hub.heads[REPOSITORY]]) == {f"segformer/{filename}" for filename in filenames}


def test_joint_checkpoints_are_uploaded_in_one_commit(hub, tmp_path):
    names = ("segment", "restore", "stylize")
    for name in names:
        (tmp_path / "joint" / name).mkdir(parents=True)
        (tmp_path / "joint" / name / "config.json").write_text("{}")
    publish_checkpoint(tmp_path / "joint", REPOSITORY)
    assert [set(files) for files in hub.commits.values()] == [set(), {f"{name}/config.json" for name in names}]


def test_refused_upload_is_reported_with_its_status(hub):
    hub.failures["/commit/"] = 403
    with pytest.raises(UserError, match=r"refused the upload \(HTTP 403\)"):
        publish_checkpoint(BUNDLED_WEIGHTS_DIRECTORY / "subject", REPOSITORY)


def test_paper_size_starts_from_random_weights_only_on_request(patterns, hub, tmp_path, run_cli):
    hub.failures["/"] = 403
    result = run_cli("train", "segformer", patterns, "-o", tmp_path / "run", "--size", "paper", status=1)
    assert "--from-scratch" in result.stderr
    assert "HTTP 403" in result.stderr
    config = TrainingConfig("segformer", patterns, size="paper", from_scratch=True)
    assert create_recipe(config).data_note.endswith("Pretraining: none.")
    assert config.format_command(None, None, 0).endswith("--size paper --from-scratch")
