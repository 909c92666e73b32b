"""Every option, defined once for the CLI, the pytest plugin and the settings files.

Each pytest start loads this module, so it imports nothing.
"""

ORDERS = (
    "smart",
    "untreated",
    "random",
    "block-total",
    "block-addtl",
    "method-total",
    "method-addtl",
    "method-diff-total",
    "method-diff-addtl",
    "fastest",
    "failed",
    "specific",
)

CHOICES = {
    "order": ORDERS,
    "granularity": ("method", "class", "module"),
    "level": ("block", "method"),
    "ties": ("random", "original"),
}
REPEATABLE = ("source", "keep-order", "asm")
JVM_ONLY = ("fail-fast", "asm")

# name: (the placeholder for its value, or "" for a flag; its help)
OPTIONS = {
    "order": ("NAME", f"the order to run tests in: {', '.join(ORDERS)} (default: smart)"),
    "granularity": ("UNIT", "the unit that moves: method, class or module (default: method)"),
    "level": ("LEVEL", "what to record: block, which includes methods, or method (default: block)"),
    "seed": ("N", "the seed for the random order and for ties (default: 0)"),
    "ties": ("HOW", "how to break ties: random or original (default: random)"),
    "source": ("PATH", "code under test; repeatable (default: all but tests and environments)"),
    "store": ("FILE", "the store (default: .redfirst/store.db under the project root)"),
    "readonly": ("", "use the store, but write nothing to it"),
    "fold": ("", "print tracebacks only for the tests to read first"),
    "budget": ("TIME", "run only the likeliest tests, for this long: 30s, 5m or 10%%"),
    "shard": ("K/N", "run shard K of N, split by duration"),
    "affected": ("", "run only the tests that a change can reach, and the new, edited, failing and pending ones"),
    "fail-untested": ("", "exit with 1 if a changed line was run by no test"),
    "prove": ("", "after new failures, find by experiment the edits behind them"),
    "prove-time": ("TIME", "the longest that proving may take (default: 60s)"),
    "keep-source": ("MB", "how much earlier source to keep for proofs and diffs; 0 keeps none (default: 50)"),
    "order-check": ("TIME", "the longest to spend on whether our order caused a new failure; 0 is off (default: 30s)"),
    "early": ("", "run the likeliest tests before the rest is collected (pytest)"),
    "base": ("REF", "with no record, order by the git diff from here (default: the merge base)"),
    "keep-order": (
        "PATTERN",
        "keep the matching tests of each file together and in their own order; repeatable",
    ),
    "fail-fast": ("", "skip the remaining tests after the first failure"),
    "asm": ("JAR", "local asm and asm-tree jars, for offline and Ant builds; repeatable"),
}


def argument(name: str) -> dict[str, object]:
    """The keywords that declare an option to argparse. An option that was not given is None."""
    placeholder, description = OPTIONS[name]
    if not placeholder:
        return {"action": "store_true", "default": None, "help": description}
    action = "append" if name in REPEATABLE else "store"
    return {"action": action, "default": None, "metavar": placeholder, "help": description}


def as_words(given: dict[str, object], prefix: str = "--") -> list[str]:
    """The words that pass these options on to another process."""
    found = []
    for name, value in given.items():
        for item in value if isinstance(value, list) else [] if value is None else [value]:
            found.append(prefix + name if item is True else f"{prefix}{name}={item}")
    return found
