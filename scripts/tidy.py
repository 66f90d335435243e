"""Runs clang-tidy on the project's host sources, but for those that have passed as they are."""

import argparse
import hashlib
import json
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
FOLDERS = ("src", "python", "tools", "bench", "examples", "tests")


@cache
def digest(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).digest()


def key(entry: dict[str, str], version: bytes) -> str:
    """Covers the tool, its checks, this script, the command and each file that it reads."""
    words = shlex.split(entry["command"])
    del words[words.index("-o") : words.index("-o") + 2]
    rule = subprocess.check_output([*words, "-M"], cwd=entry["directory"], text=True)
    read = [Path(entry["directory"], name) for name in shlex.split(rule.replace("\\\n", ""))[1:]]
    command = entry["command"].replace(str(ROOT), "").encode()
    parts = [version, command, *map(digest, [Path(__file__), ROOT / ".clang-tidy", *read])]
    return hashlib.sha256(b"".join(parts)).hexdigest()


def main() -> bool:
    """Says whether any source failed."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder of compile_commands.json")
    parser.add_argument("passed", type=Path, help="a folder to note the sources that pass in")
    parser.add_argument("jobs", type=int)
    arguments = parser.parse_args()
    arguments.passed.mkdir(parents=True, exist_ok=True)
    version = subprocess.check_output(["clang-tidy", "--version"])

    def passes(entry: dict[str, str]) -> bool:
        note = arguments.passed / key(entry, version)
        if not note.exists():
            command = ["clang-tidy", "-p", arguments.build, "-quiet", entry["file"]]
            done = subprocess.run(command, capture_output=True, text=True, check=False)
            if done.returncode != 0:
                print(done.stdout, done.stderr, flush=True)
                return False
        note.touch()
        return True

    entries = [
        entry
        for entry in json.loads((arguments.build / "compile_commands.json").read_text())
        if any(Path(entry["file"]).is_relative_to(ROOT / folder) for folder in FOLDERS)
    ]
    with ThreadPoolExecutor(arguments.jobs) as pool:
        passed = sum(pool.map(passes, entries))
    print(f"clang-tidy passed {passed} of {len(entries)} sources.")
    return not entries or passed < len(entries)


if __name__ == "__main__":
    sys.exit(main())
