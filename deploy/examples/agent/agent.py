"""Fetch a page, have a model sum it up, and write summary.md.

It knows nothing of hoplog, and needs only Python's own library.
Usage: python3 agent.py URL [MODEL]
"""

import json
import os
import sys
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen


def fetch(request: Request) -> str:
    with urlopen(request) as reply:
        body: bytes = reply.read()
    return body.decode(errors="replace")


def summarise(page: str, model: str) -> str:
    question = {"role": "user", "content": f"Sum up this page in a sentence:\n{page}"}
    request = Request(
        os.environ["OPENAI_BASE_URL"] + "/chat/completions",
        data=json.dumps({"model": model, "messages": [question]}).encode(),
        headers={
            "Authorization": "Bearer " + os.environ["OPENAI_API_KEY"],
            "Content-Type": "application/json",
        },
    )
    return str(json.loads(fetch(request))["choices"][0]["message"]["content"])


def main(url: str, model: str = "default") -> None:
    try:
        summary = summarise(fetch(Request(url))[:4000], model)
    except HTTPError as error:
        summary = f"No summary: {error.read().decode(errors='replace').strip()}"
    print(summary)
    Path("summary.md").write_text(f"# {url}\n\n{summary}\n", encoding="utf-8")


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    main(*sys.argv[1:])
