"""Checking the outputs that a user names, before any work is done."""

from pathlib import Path

from pipeline.config.request import Request
from shards import streams
from shards.errors import InputError


def check_outputs(request: Request, *outputs: str | None) -> None:
    """Refuse results that have nowhere to go, or that would replace an input or each other."""
    conf = request.conf
    inputs = [request.run.conf, conf.decoder_conf, conf.lm, conf.alignment]
    for part in request.parts.values():
        inputs += [part.bitext, part.source, *part.references, part.lists]
    taken = {Path(path).resolve() for path in inputs if path}
    for path in outputs:
        if path and path != "-" and not path.startswith("/dev/"):
            streams.check_writable(path)
            if Path(path).resolve() in taken:
                raise InputError(f"{path}: is an output, but also an input or another output")
            taken.add(Path(path).resolve())
