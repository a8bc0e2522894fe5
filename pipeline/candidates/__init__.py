"""Where candidates come from. `PROVIDERS` is the table of the sources, whose keys `Request.provider` gives."""

from pkgutil import resolve_name

from pipeline.candidates.provider import Provider
from pipeline.config.request import Request
from pipeline.work.folder import WorkFolder

# Classes are named, not imported, so that a cluster job loads only the one that it needs.
PROVIDERS = {
    "decoder": "pipeline.candidates.decoder:DecoderProvider",
    "built": "pipeline.candidates.built:BuiltProvider",
    "lists": "pipeline.candidates.lists:ListProvider",
    "command": "pipeline.candidates.command:CommandProvider",
}


def make_provider(request: Request, work: WorkFolder) -> Provider:
    assert request.provider
    provider: Provider = resolve_name(PROVIDERS[request.provider])(request, work)
    return provider
