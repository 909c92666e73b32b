import json
from pathlib import Path

CURRENCY = "$"


def rate():
    return json.loads(Path(__file__).with_name("rates.json").read_text())["standard"]


def rounded(cents):
    if cents < 0:
        return -int(-cents + 0.5)
    return int(cents)


def label(cents):
    return f"{CURRENCY}{cents / 100:.2f}"
