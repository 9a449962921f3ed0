"""A work source that serves the Job manifests in a folder, one NAME.json each.

    TOKEN=secret python source.py FOLDER PORT

What becomes of a Job is written beside its file, as NAME.accepted, NAME.rejected and NAME.finished.
"""

import hmac
import json
import os
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path


class Source(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        given, token = self.headers.get("Authorization", ""), os.environ["TOKEN"]
        if not hmac.compare_digest(given.encode(), f"Bearer {token}".encode()):
            self.reply(401)
            return
        files = {file.stem: file for file in sorted(Path(sys.argv[1]).glob("*.json"))}
        if request["kind"] == "fetch":
            # A Job is offered until the operator has said what became of it, since a reply can be lost.
            waiting = [file for file in files.values() if not answered(file)][: len(request["machines"])]
            self.reply(*((200, {"jobs": [*map(manifest, waiting)]}) if waiting else (204,)))
            return
        if file := files.get(request["job"]):
            file.with_suffix(f".{request['kind']}").write_text(json.dumps(request))
        self.reply(204)

    def reply(self, status: int, body: object = None) -> None:
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode() if body else b"")


def answered(file: Path) -> bool:
    return file.with_suffix(".accepted").exists() or file.with_suffix(".rejected").exists()


def manifest(file: Path) -> object:
    job = json.loads(file.read_bytes())
    return {**job, "metadata": {**job.get("metadata", {}), "name": file.stem}}


if __name__ == "__main__":
    server = HTTPServer(("127.0.0.1", int(sys.argv[2])), Source)
    print(f"http://127.0.0.1:{server.server_port}/", flush=True)
    server.serve_forever()
