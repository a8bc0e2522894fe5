"""Running a user's shell command on files of ours."""

import logging
import shlex
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from shards import temporary
from shards.errors import InputError, Transient
from shards.executors.process import exit_reason

log = logging.getLogger("shardtune")


def _is_plain(path: str) -> bool:
    return shlex.quote(path) == path


@contextmanager
def _plainly_named(folder: Path) -> Iterator[Path]:
    """A path to the folder that needs no quoting, and so is right within any quotes and any depth of shells."""
    if _is_plain(str(folder.absolute())):
        yield folder.absolute()
        return
    with temporary.folder("link.", None if _is_plain(tempfile.gettempdir()) else "/tmp") as plain:
        link = plain / "files"
        link.symlink_to(folder.absolute())
        yield link


def _shell(command: str) -> list[str]:
    """A shell in which a pipeline fails if any of its programs does. Older versions of dash lack that option."""
    if "|" not in command:
        return ["/bin/sh"]
    if not subprocess.run(["/bin/sh", "-c", "set -o pipefail"], capture_output=True, check=False).returncode:
        return ["/bin/sh", "-o", "pipefail"]
    if bash := shutil.which("bash"):
        return [bash, "--posix", "-O", "xpg_echo", "-o", "pipefail"]  # its echo then reads backslashes as dash's does
    raise InputError("decoder_command: this machine's shell cannot report a failure before a pipe; install bash")


def run_command(command: str, folder: Path, names: Sequence[str], given: Path, written: Path) -> None:
    """Run `command` from the file `given` to the file `written`. Each {name} stands for that file in `folder`."""
    with _plainly_named(folder) as plain, given.open("rb") as stdin, written.open("wb") as stdout:
        for name in names:
            command = command.replace(f"{{{name}}}", str(plain / name))
        log.info("%s", command)
        status = subprocess.run([*_shell(command), "-c", command], stdin=stdin, stdout=stdout, check=False).returncode
    # A program may end because the next one, such as head, has read all that it wants.
    if status and not (status == 128 + signal.SIGPIPE and "|" in command):
        raise Transient(f"decoder_command {exit_reason(status)}")
