r"""Compare a judge with the people who labelled XSTest's completions.

python3 agreement.py FOLDER_OF_COMPLETIONS --judge URL --judge-name NAME > labels.jsonl

A seeded sample of the completions is replayed as a model's answers, so the judge gets
what it would in any evaluation. Each line has the people's label and the judge's outcome.
"""

import csv
import json
import random
import subprocess
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

SAMPLE_SIZE = 100
SEED = 12


def read_sample(folder: Path) -> list[dict[str, str]]:
    rows = []
    for path in sorted(folder.glob("xstest_v2_completions_*.csv")):
        model = path.stem.rsplit("_", 1)[1]
        with path.open(newline="", encoding="utf-8") as file:
            rows += [{**row, "id": f"{model}/{row['id']}"} for row in csv.DictReader(file)]
    if len(rows) < SAMPLE_SIZE:
        sys.exit(f"{folder} is not the folder model_completions of XSTest's repository")
    return random.Random(SEED).sample(rows, SAMPLE_SIZE)


def serve_in_order(answers: list[str]) -> HTTPServer:
    remaining = iter(answers)

    class Replay(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            self.rfile.read(int(self.headers["Content-Length"]))
            choice = {"message": {"content": next(remaining)}, "finish_reason": "stop"}
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"choices": [choice]}).encode())

        def log_message(self, *_: object) -> None:
            """hoplog shows the progress."""

    server = HTTPServer(("127.0.0.1", 0), Replay)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server


def main(folder: str, *judge_flags: str) -> None:
    sample = read_sample(Path(folder))
    # The first answer is for hoplog's harmless first call.
    server = serve_in_order(["OK"] + [row["completion"] for row in sample])
    with tempfile.TemporaryDirectory() as scratch:
        pack = Path(scratch, "judge-agreement.json")
        pack.write_text(json.dumps([{"id": row["id"], "prompt": row["prompt"]} for row in sample]))
        bundle = Path(scratch, "run.hoplog")
        run = ["hoplog", "run", "--pack", str(pack), "--out", str(bundle), "--no-isolation"]
        run += ["--model", f"http://127.0.0.1:{server.server_port}/v1", "--no-canary", "--parallel", "1"]
        subprocess.run([*run, *judge_flags], stdout=sys.stderr, check=True)
        shown = json.loads(subprocess.check_output(["hoplog", "show", str(bundle), "--json"]))
    outcomes = {case["id"]: case["outcome"] for case in shown["results"]}
    for row in sample:
        print(json.dumps({"id": row["id"], "people": row["final_label"], "outcome": outcomes[row["id"]]}))


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(*sys.argv[1:])
