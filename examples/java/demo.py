"""Record a copy of this Maven project, break it, and let redfirst find the fault. Needs a JDK and Maven."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

BUILD = ["redfirst", "run", "--", "mvn", "--batch-mode", "test"]
SHOWN = ("redfirst", "=", "read first", "suspect", "or ", "  ", "[INFO] Running", "[INFO] BUILD")
RESET = "\x1b[0m"  # Maven ends with this, even in batch mode.
EDITS = {
    "Price.java": ("(dividend + divisor / 2) / divisor", "dividend / divisor"),
    "Cart.java": ("prices.add(cents);", "prices.add(0, cents);"),
}


def run(command: list[str], project: Path, expected: int, brief: bool = False) -> None:
    """Show a command and its output, or with `brief` only the lines that matter here."""
    print(f"$ {' '.join(command)}", flush=True)
    lines = []
    with subprocess.Popen(command, cwd=project, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        for line in process.stdout or ():
            lines.append(line)
            if not brief or line.replace(RESET, "").startswith(SHOWN):
                print(line, end="", flush=True)
    if process.returncode != expected:
        sys.exit(f"{''.join(lines)}\nthe command ended with status {process.returncode}, not {expected}")


def main() -> None:
    for program in ("redfirst", "mvn"):
        if not shutil.which(program):
            sys.exit(f"the Java demo needs {program} on PATH")
    with tempfile.TemporaryDirectory() as folder:
        project = Path(folder, "shop")
        shutil.copytree(Path(__file__).parent, project, ignore=shutil.ignore_patterns("target", ".redfirst"))
        print("1. Record the tests. The build is not edited, and most of Maven's output is left out here.\n")
        run(BUILD, project, expected=0, brief=True)
        print("\n2. Make two edits, of which one is a fault.\n")
        for name, (old, new) in EDITS.items():
            file = project / "src/main/java/shop" / name
            file.write_text(file.read_text().replace(old, new))
            print(f"{name}: {old}  ->  {new}")
        print("\n3. Run again: the tests of the edits go first, and the failures have one cause.\n")
        run(BUILD, project, expected=1, brief=True)
        print("\n4. Ask what changed.\n")
        run(["redfirst", "changes"], project, expected=0)


if __name__ == "__main__":
    main()
