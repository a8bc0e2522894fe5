"""Running the commands as a user does."""

import gzip
import json
import os
import shlex
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CASES = ROOT / "tests" / "reference_cases"
DATA = Path(os.environ.get("SHARDTUNE_DATA", ROOT.parent / "shared")).resolve()
ENVIRONMENT = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
TRAINERS = ROOT / "tests" / "support" / "trainers.py"


def words(command):
    return shlex.split(command) if isinstance(command, str) else [str(word) for word in command]


def run(command, status=0, given=b"", env=None, cwd=None):
    """Returns the finished process, with its output as text. No failure may show a traceback of ours."""
    given = given.encode() if isinstance(given, str) else given
    done = subprocess.run(
        words(command), input=given, capture_output=True, env=ENVIRONMENT | (env or {}), cwd=cwd, timeout=600
    )
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode(errors="replace")
    assert done.returncode == status, done.stderr + done.stdout
    assert "\nTraceback" not in "\n" + done.stderr
    return done


def refused(command, *fragments, given=b""):
    message = run(command, 2, given).stderr
    for fragment in fragments:
        assert fragment in message
    return message


def start(command, **arguments):
    return subprocess.Popen(words(command), stderr=subprocess.PIPE, text=True, env=ENVIRONMENT, **arguments)


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.005)
    return result


def write(name, content):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return str(name)


def script(name, body):
    write(name, f"#!/bin/sh\n{body}\n")
    Path(name).chmod(0o755)
    return f"./{name}"


def unzipped(path):
    return gzip.decompress(Path(path).read_bytes())


def final(folder="work"):
    """The final weights, to the last bit."""
    content = unzipped(Path(folder, "weights.final.gz"))
    assert content
    return content


def history(folder="work"):
    return [json.loads(line) for line in Path(folder, "metrics.jsonl").read_text().splitlines()]


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def children(pid):
    try:
        return [
            int(child)
            for task in Path(f"/proc/{pid}/task").iterdir()
            for child in (task / "children").read_text().split()
        ]
    except OSError:
        return []
