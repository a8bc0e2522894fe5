"""What `-c` stands for: a cdec.ini, a model's folder, or a work folder."""

from contextlib import suppress
from pathlib import Path

from pipeline.config.catalogue import Catalogue
from pipeline.run.finished import final_weights, input_file, require_own
from pipeline.run.folder import WorkFolder
from pipeline.run.plan import Plan
from pipeline.translation.decoder.ini import Ini, read_ini
from pipeline.translation.kind import TRANSLATION
from pipeline.translation.model import MODEL_FOLDER
from pipeline.translation.model.verification import verified_digest, verify
from pipeline.translation.neural import MODEL_FILE
from shards.errors import InputError


def _ini_of_run(plan: Plan) -> str:
    """It may name a file outside the work folder only if the run decoded with that very content."""
    work, named = plan.work, plan.conf.decoder_conf
    path = input_file(plan, named) if named else work.subfolder(MODEL_FOLDER) / "cdec.ini"
    cure = f"name the cdec.ini with -c, and add -w {work.final_weights}"
    if not path.is_file():
        raise InputError(f"{work.root}: its run decoded with {named or path}, which is not there; {cure}")
    verify(path)
    try:
        ini = read_ini(str(path))
    except InputError:
        if work.name_of(path):
            raise
        # The message would quote a file that the call did not name.
        raise InputError(f"{work.root}: its run decoded with {path}, which no longer opens; {cure}") from None
    for file in ini.files():
        require_own(plan, Path(file), cure, verified_digest)
    return str(path)


def locate(config: str, has_weights: bool) -> tuple[str, str | None]:
    """The cdec.ini and, if `config` is a work folder, the weights to use unless others are given."""
    folder, work = Path(config), WorkFolder(Path(config))
    if not folder.is_dir():
        return config, None
    if (folder / "cdec.ini").exists() and (has_weights or not (folder / "run.json").exists()):
        if work.final_weights.exists() and not has_weights:
            cure = f"add -w {work.final_weights}, or for the untuned ones give -c {folder / 'cdec.ini'}"
            raise InputError(f"{config}: holds tuned weights, but no run.json that says what they are for; {cure}")
        return str(folder / "cdec.ini"), None
    if (plan := Plan.load(work, Catalogue(TRANSLATION))) is None:
        raise InputError(f"{config}: is neither a model's folder nor a work folder; it has no cdec.ini and no run.json")
    if plan.kind is not TRANSLATION:
        raise InputError(f"{work.root}: this run had no decoder of ours; for lists, use 'shardtune rerank'")
    if plan.run.per_shard_decoder_configs and not plan.conf.decoder_conf:
        raise InputError(f"{work.root}: each shard had its own cdec.ini; name one with -c, and the weights with -w")
    weights = None if has_weights else str(final_weights(work))
    return _ini_of_run(plan), weights


def model_of(weights: str) -> Ini | None:
    """The model that weights were tuned with, if they lie in their work folder or their export, and it still opens."""
    path, work = Path(weights), WorkFolder(Path(weights).parent)
    if not path.match("weights.*.gz"):
        return None
    with suppress(InputError):
        if plan := Plan.load(work, Catalogue(TRANSLATION)):
            return read_ini(_ini_of_run(plan)) if plan.kind is TRANSLATION else None
        ini = read_ini(str(work.file("cdec.ini")))
        if ini.weights and path.samefile(ini.weights) and all(work.name_of(Path(file)) for file in ini.files()):
            return ini
    return None


def sequence_model(config: str, weights: str) -> Path:
    """That of the folder `config`, or of the one that the weights lie in."""
    for folder in (Path(config), Path(weights).parent):
        if (folder / MODEL_FILE).is_file() and not (folder / MODEL_FILE).is_symlink():
            return folder / MODEL_FILE
    cure = "give -c their work folder, or -w the weights of an epoch"
    raise InputError(f"{weights}: these weights were tuned together with a sequence model; {cure}")
