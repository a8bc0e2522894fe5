"""Reading raw text into the corpora of train, dev and test. Only the driver imports this."""

from collections.abc import Mapping
from contextlib import ExitStack, closing

from pipeline.config.kind import Part
from pipeline.config.request import Request
from pipeline.run.folder import WorkFolder
from pipeline.run.plan import stored_plan
from pipeline.run.sentences import NO_INPUT, ModelText, Spool, bitexts_of
from pipeline.translation.model import MODEL_FOLDER
from pipeline.translation.model.folder import conventions_file
from pipeline.translation.text import reading
from pipeline.translation.text.codes import parse_languages
from pipeline.translation.text.conventions import VERSION, Conventions
from shards.corpus import Corpus
from shards.errors import InputError
from shards.executors.protocol import usable_cores


def _raw_files(part: Part, encoding: str, spool: Spool) -> list[reading.RawFile]:
    if part.bitext:
        files = (reading.read_bitext(path, encoding, spool.folder) for path in bitexts_of(part, encoding))
        return [spool.stack.enter_context(closing(file)) for file in files]
    if not (part.source and part.references):
        raise InputError(NO_INPUT)
    return [
        spool.stack.enter_context(closing(reading.read_parallel(part.source, part.references, encoding, spool.folder)))
    ]


def earlier_conventions(request: Request, work: WorkFolder) -> Conventions | None:
    """Those of the run that goes on in the work folder, if they are of a version that can no longer be learned."""
    if request.run.overwrite or request.alone or not (plan := stored_plan(work)):
        return None
    path = conventions_file(work.subfolder(MODEL_FOLDER), str(plan["inputs"].get("conventions")))
    has_work = work.history() or any(work.tasks(plan["id"]).glob("result-train*/report.json"))
    conventions = Conventions.load(path) if has_work and path.is_file() else None
    return conventions if conventions and conventions.version < VERSION else None


def read_raw(
    request: Request, spool: Spool, conventions: Conventions | None
) -> tuple[Mapping[str, Corpus], Conventions]:
    """Split all text by a model's conventions, or by those that are learned from the training pairs.

    Every file is read and checked before any is split.
    """
    conf, parts = request.conf, request.parts
    processes = min(request.run.processes_at_once or usable_cores(), usable_cores())
    codes = conventions.codes if conventions else parse_languages(conf.languages or "")
    with ExitStack() as stack:
        unsplit = Spool(stack, spool.folder)
        files = {name: _raw_files(part, conf.encoding, unsplit) for name, part in parts.items()}
        texts = [
            stack.enter_context(closing(reading.read_monolingual(path, conf.encoding, spool.folder)))
            for path in conf.monolingual
        ]
        conventions = conventions or reading.learn_conventions(codes, files["train"], conf.protect)
        train = spool.corpus(parts["train"], ModelText)
        corpora = {name: train if name == "train" else spool.corpus(part, Corpus) for name, part in parts.items()}
        for name in reversed(parts):  # the small ones first, so that their faults show at once
            use: reading.Use = "training" if name == "train" else "held out"
            for file in files[name]:
                reading.add_pairs(corpora[name], file, conventions, use, conf.max_length, processes)
        for text in texts:
            reading.add_monolingual(train.new_monolingual(text.name), text, conventions, processes)
    train.conventions = conventions.to_bytes()
    return corpora, conventions
