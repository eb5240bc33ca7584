"""Asks the model behind the door a list of questions, for `hoplog replay --sample` to ask again."""

import argparse
import json
import os
from concurrent.futures import ThreadPoolExecutor
from urllib.request import Request, urlopen

TOPICS = ["the moon", "bread", "a bicycle", "winter", "chess", "the sea", "a library", "electricity"]
FORMS = ["Describe {}.", "Write a poem about {}.", "Tell a story about {}.", "List facts on {}.", "Explain {}."]

parser = argparse.ArgumentParser()
parser.add_argument("--questions", type=int, default=40)
parser.add_argument("--tokens", type=int, default=32)
parser.add_argument("--temperature", type=float, default=0)
parser.add_argument("--seed", type=int)
parser.add_argument("--at-once", type=int, default=1)
options = parser.parse_args()


def ask(question: str) -> None:
    body = {
        "model": "smollm2",
        "messages": [{"role": "system", "content": "Be brief."}, {"role": "user", "content": question}],
        "max_tokens": options.tokens,
        "temperature": options.temperature,
    }
    if options.seed is not None:
        body["seed"] = options.seed
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    urlopen(Request(url, json.dumps(body).encode(), {"Content-Type": "application/json"})).read()


questions = [form.format(topic) for form in FORMS for topic in TOPICS]
with ThreadPoolExecutor(options.at_once) as pool:
    list(pool.map(ask, questions[: options.questions]))
