"""Downloads from, and uploads to, the Hugging Face Hub."""

import errno
import logging
import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from http import HTTPStatus
from pathlib import Path

import httpx2
from huggingface_hub import CommitOperationAdd, HfApi, constants, get_cached_repo_tree, snapshot_download
from huggingface_hub.errors import (
    CachedRepoTreeNotFoundError,
    HfHubHTTPError,
    HFValidationError,
    LocalEntryNotFoundError,
    OfflineModeIsEnabled,
    RevisionNotFoundError,
    RevisionResolutionError,
)

from models.errors import UserError
from models.io.files import write_file_atomically

PINNED_REVISIONS = {
    "facebook/dinov2-small": "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "facebook/sam2.1-hiera-tiny": "de431c4043854a71d8101e17995dfe596bf101a5",
    "microsoft/swin-tiny-patch4-window7-224": "d00d478bfaf1f417d34a1186673ad4b4be264c51",
    "timm/inception_v3.tv_in1k": "393d84cc85c467d8fbc0dc81a65c04e87a32572c",
    "timm/resnet18.a1_in1k": "491b427b45c94c7fb0e78b5474cc919aff584bbf",
    "timm/vgg16.tv_in1k": "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f",
}
"""The commit of each backbone that the bundled weights and the benchmark records were made with."""
DEFAULT_BRANCH = "main"
COMMIT_HASH = re.compile(r"[0-9a-f]{40}")
RESOLVE_TIMEOUT_SECONDS = 5.0
CACHE_WRITE_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EACCES, errno.EROFS)
STATUS_EXPLANATIONS: dict[int, str] = {
    HTTPStatus.UNAUTHORIZED: "the repository does not exist, or needs a valid token: run `hf auth login`",
    HTTPStatus.FORBIDDEN: "access is denied: check the token's permissions and the repository's terms",
    HTTPStatus.NOT_FOUND: "the repository or file does not exist, or is private to another account",
    HTTPStatus.TOO_MANY_REQUESTS: "the rate limit is reached: try again later",
}

_logger = logging.getLogger(__name__)
_resolved_commits: dict[tuple[str, str], str] = {}
"""By repository and revision. Each is resolved once per process, so all its models come from one commit."""
_download_lock = threading.Lock()


def download_snapshot(source: str, patterns: Sequence[str], prefetch_patterns: Sequence[str] = ()) -> Path:
    """Return the cache directory of one commit of a repository, after downloading any missing files.

    Args:
        source: `OWNER/REPO[@REVISION]`. The default revision is the one in `PINNED_REVISIONS`, or else `main`.
        patterns: Glob patterns of the required files.
        prefetch_patterns: Glob patterns of files that are downloaded with them, for later use offline.
    """
    repository, _, revision = source.partition("@")
    revision = revision or PINNED_REVISIONS.get(repository, DEFAULT_BRANCH)
    with _download_lock, _translate_errors(source, "download"):
        if commit := _resolved_commits.get((repository, revision)):
            return _download_commit(repository, commit, patterns, prefetch_patterns)
        commit = revision if COMMIT_HASH.fullmatch(revision) else _resolve_commit(repository, revision)
        snapshot = _download_commit(repository, commit, patterns, prefetch_patterns)
        _resolved_commits[repository, revision] = commit
        if revision != commit:
            # The ref moves only after the download, so a failed download leaves the previous commit usable offline.
            with suppress(UserError):  # The cache may be read-only.
                write_file_atomically(snapshot.parents[1] / "refs" / revision, commit.encode())
        return snapshot


def upload_files(repository: str, directory: Path, patterns: Sequence[str]) -> None:
    """Commit the files of `directory` that match `patterns` to `main`. A new `repository` is private."""
    paths = sorted(path for pattern in patterns for path in directory.glob(pattern) if path.is_file())
    operations = [CommitOperationAdd(path.relative_to(directory).as_posix(), path) for path in paths]
    with _translate_errors(repository, "upload"):
        repository_id = HfApi().create_repo(repository, private=True, exist_ok=True).repo_id
        HfApi().create_commit(repository_id, operations, commit_message="Upload checkpoints")
    _resolved_commits.pop((repository_id, DEFAULT_BRANCH), None)


def _download_commit(repository: str, commit: str, patterns: Sequence[str], prefetch_patterns: Sequence[str]) -> Path:
    """Return the snapshot of `commit`. No request is made if all files that match `patterns` are cached."""
    with suppress(CachedRepoTreeNotFoundError, LocalEntryNotFoundError):
        # Without the commit's file list, an incomplete snapshot would pass for a complete one.
        get_cached_repo_tree(repository, revision=commit)
        return _get_cached_snapshot(repository, commit, patterns)
    try:
        # With no connection, `snapshot_download` would retry for a minute, and log each attempt.
        HfApi().model_info(repository, revision=commit, timeout=constants.HF_HUB_ETAG_TIMEOUT)
    except httpx2.TransportError, OfflineModeIsEnabled:
        with suppress(LocalEntryNotFoundError):  # Other programs cache files without the file list.
            return _get_cached_snapshot(repository, commit, patterns)
        raise
    return Path(snapshot_download(repository, revision=commit, allow_patterns=[*patterns, *prefetch_patterns]))


def _get_cached_snapshot(repository: str, commit: str, patterns: Sequence[str]) -> Path:
    return Path(snapshot_download(repository, revision=commit, allow_patterns=[*patterns], local_files_only=True))


def _resolve_commit(repository: str, revision: str) -> str:
    """Request the commit hash of a branch or tag, or read it from the cache if the Hub is unavailable.

    `HfApi.resolve_revision` alone has no timeout, and moves the cached ref before any file is downloaded.
    """
    try:
        return str(HfApi().model_info(repository, revision=revision, timeout=RESOLVE_TIMEOUT_SECONDS).sha)
    except (httpx2.TransportError, OfflineModeIsEnabled, HfHubHTTPError) as error:
        if isinstance(error, HfHubHTTPError) and not _is_transient(error.response.status_code):
            raise
        try:
            commit = HfApi().resolve_revision(repository, revision=revision, local_files_only=True).resolved
        except RevisionResolutionError:
            raise error from None
        if not isinstance(error, OfflineModeIsEnabled):
            _logger.warning("%s@%s: the Hub is unavailable; using cached commit %.8s", repository, revision, commit)
        return commit


def _is_transient(status: int) -> bool:
    return status == HTTPStatus.TOO_MANY_REQUESTS or status >= HTTPStatus.INTERNAL_SERVER_ERROR


@contextmanager
def _translate_errors(source: str, operation: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise UserError(f"{source}: {_describe_error(error, operation)}") from error


def _describe_error(error: BaseException, operation: str) -> str:
    """Return a one-line cause of the failure of `operation`, which is "download" or "upload"."""
    match error:
        case HFValidationError() if operation == "download":
            return "no such folder, and not a Hub repository id (OWNER/REPO[@REVISION])"
        case HFValidationError():
            return "not a Hub repository id (OWNER/REPO)"
        case RevisionNotFoundError():
            return f"the repository has no such branch, tag or commit (HTTP {error.response.status_code})"
        case HfHubHTTPError():
            status = error.response.status_code
            explanation = STATUS_EXPLANATIONS.get(status, error.response.reason_phrase)
            return f"the Hugging Face Hub refused the {operation} (HTTP {status}): {explanation}"
        case OfflineModeIsEnabled():
            return f"the {operation} needs the Hugging Face Hub, but HF_HUB_OFFLINE is set"
        case httpx2.TransportError():
            return (
                f"the Hugging Face Hub can't be reached for the {operation} ({type(error).__name__}). "
                "Check the network connection: a model is downloaded on first use, and works offline after that"
            )
        case OSError() if error.errno in CACHE_WRITE_ERRNOS:
            return f"the {operation} failed at {error.filename or 'the Hugging Face cache'}: {error.strerror}"
        case BaseException(__cause__=BaseException() as cause):
            # The library wraps most HTTP and connection errors in LocalEntryNotFoundError.
            return _describe_error(cause, operation)
    return f"the {operation} failed ({type(error).__name__}: {' '.join(str(error).split())})"
