"""A stand-in for the Hugging Face Hub's HTTP API, on loopback."""

import base64
import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

REPOSITORY_PATTERN = r"/(?:api/models/)?([^/]+/[^/]+)/(revision|tree|resolve|preupload|commit)/([^/]+)/?(.*)"


class HubServer(ThreadingHTTPServer):
    """Each repository has the one branch `main`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), HubRequestHandler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.heads = {}
        self.commits = {}
        self.creation_requests = []
        self.requested_paths = []
        self.failures = {}
        """HTTP status by a substring of the path."""
        self.responding = threading.Event()
        self.responding.set()

    def add_commit(self, repository, files):
        """Commit `files`, a mapping of paths to bytes, and return the commit hash."""
        commit = hashlib.sha1(str(len(self.commits)).encode()).hexdigest()
        self.commits[commit] = self.commits.get(self.heads.get(repository), {}) | files
        self.heads[repository] = commit
        return commit


class HubRequestHandler(BaseHTTPRequestHandler):
    def handle_request(self):
        hub = self.server
        path = unquote(urlsplit(self.path).path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        hub.requested_paths.append(path)
        if not hub.responding.is_set():
            hub.responding.wait()
        elif statuses := [status for substring, status in hub.failures.items() if substring in path]:
            self.send_json({}, statuses[0])
        elif path == "/api/repos/create":
            request = json.loads(body)
            hub.creation_requests.append(request)
            repository = f"{request['organization']}/{request['name']}"
            if repository not in hub.heads:
                hub.add_commit(repository, {})
            self.send_json({"url": f"{hub.url}/{repository}"})
        elif path == "/api/validate-yaml":
            self.send_json({})
        elif (match := re.fullmatch(REPOSITORY_PATTERN, path)) and match[1] in hub.heads:
            self.handle_repository_request(*match.groups(), body)
        else:
            self.send_json({}, 404, {"X-Error-Code": "RepoNotFound"})

    do_GET = do_HEAD = do_POST = handle_request

    def handle_repository_request(self, repository, operation, revision, filename, body):
        hub = self.server
        commit = hub.heads[repository] if revision == "main" else revision
        if commit not in hub.commits:
            self.send_json({}, 404, {"X-Error-Code": "RevisionNotFound"})
            return
        files = hub.commits[commit]
        digests = {path: hashlib.sha1(content).hexdigest() for path, content in files.items()}
        match operation:
            case "revision":
                self.send_json({"id": repository, "sha": commit})
            case "tree":
                self.send_json(
                    [{"type": "file", "path": path, "size": len(files[path]), "oid": digests[path]} for path in files]
                )
            case "resolve":
                self.send_content(files[filename], 200, {"X-Repo-Commit": commit, "ETag": f'"{digests[filename]}"'})
            case "preupload":
                mode = {"uploadMode": "regular", "shouldIgnore": False}
                self.send_json({"files": [{"path": file["path"], **mode} for file in json.loads(body)["files"]]})
            case "commit":
                uploads = [line["value"] for line in map(json.loads, body.splitlines()) if line["key"] == "file"]
                commit = hub.add_commit(
                    repository, {file["path"]: base64.b64decode(file["content"]) for file in uploads}
                )
                self.send_json({"commitUrl": f"{hub.url}/{repository}/commit/{commit}", "commitOid": commit})

    def send_json(self, value, status=200, headers=None):
        self.send_content(json.dumps(value).encode(), status, headers or {})

    def send_content(self, content, status, headers):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(content)}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    def log_message(self, *_):
        pass
