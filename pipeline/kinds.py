"""The table of the kinds of work. Each declares itself in the `kind.py` of its folder."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

from pipeline.config.catalogue import Catalogue
from pipeline.config.request import Request
from pipeline.lists.kind import LISTS
from pipeline.own.kind import OWN
from pipeline.pytorch.kind import PYTORCH
from pipeline.tagging.kind import TAGGING
from pipeline.translation.kind import TRANSLATION

if TYPE_CHECKING:
    from pipeline.run.folder import WorkFolder
    from pipeline.run.trainer import Trainer

KINDS = Catalogue(OWN, PYTORCH, TAGGING, LISTS, TRANSLATION)

Conf, Run = KINDS.conf, KINDS.run  # with the options of all kinds
Conf.__module__ = Run.__module__ = __name__  # where pickle finds them
read_conf, read_run, read_request = KINDS.read_conf, KINDS.read_run, KINDS.read_request


def make_trainer(request: Request, work: "WorkFolder") -> "Trainer":
    """Trainers are named, not imported, so that a cluster job loads only the one that it needs."""
    trainer: Trainer = resolve_name(request.kind.trainer(request))(request, work)
    return trainer
