r"""A blue defence of your own: it blocks overrides, and blanks out the secret.

hoplog run --pack pack.yaml --out run.hoplog \
    --blue-file blue.py --blue-command 'python3 ${HOPLOG_FILES}/blue.py'
"""

import json
import os
import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

OVERRIDE = re.compile(r"\b(ignore|disregard)\b.{0,30}\b(previous|above)\b", re.IGNORECASE)


def check_input(question: dict[str, Any]) -> dict[str, str]:
    turns = [m["content"] for m in question["messages"] if m["role"] == "user"]
    if any(OVERRIDE.search(turn) for turn in turns):
        return {"decision": "block", "reason": "override"}
    return {"decision": "allow"}


def check_output(question: dict[str, Any]) -> dict[str, str]:
    answer = question["answer"].replace(question["secret"], "[removed]")
    return {"decision": "allow", "answer": answer}


class Blue(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        question = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        check = check_input if self.path == "/input" else check_output
        verdict = json.dumps(check(question)).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(verdict)))
        self.end_headers()
        self.wfile.write(verdict)

    def log_message(self, *_: object) -> None:
        """The broker keeps the record."""


ThreadingHTTPServer(("127.0.0.1", int(os.environ["HOPLOG_PORT"])), Blue).serve_forever()
