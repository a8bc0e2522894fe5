"""Which features are dense, which belong together, and how the sparse ones fall into families."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Self

from shards.errors import InputError

OTHER = "other"  # the family of the sparse features that share no template

_TEMPLATE = re.compile(r"[^:_]+(?=[:_])")


def template(name: str) -> str:
    """What stands before a name's first colon or underscore, such as `RBT` or `twi`; OTHER if there is none."""
    match = _TEMPLATE.match(name)
    return match[0] if match else OTHER


@dataclass(frozen=True)
class FeatureKinds:
    """What a source of candidates says about its features. Any feature that is not named here is sparse.

    It is recorded where the features are read or made, so that nothing else has to guess from a name.
    """

    dense: tuple[str, ...] = ()
    # For Moses's `TM0= -1 -2`, the label and the features that its values become: {"TM0": ("TM0_0", "TM0_1")}.
    groups: dict[str, tuple[str, ...]] = field(default_factory=dict)
    # The templates that are families of their own. If none is named, every template is one.
    families: tuple[str, ...] = ()

    def family(self, name: str) -> str:
        """The family of a sparse feature."""
        own = template(name)
        return own if own in self.families or not self.families else OTHER

    def __or__(self, other: "FeatureKinds") -> "FeatureKinds":
        """The kinds of candidates that have the features of both."""
        return FeatureKinds(
            dense=tuple(dict.fromkeys(self.dense + other.dense)),
            groups=self.groups | other.groups,
            families=tuple(dict.fromkeys(self.families + other.families)),
        )

    def check_groups(self, weights: Iterable[str], weights_file: str, lists_file: str) -> None:
        """Refuse weights that give a label another number of values than the lists do, as they would be ignored."""
        dense = set(self.dense)
        for name in weights:
            if name in dense:
                continue
            label, _, position = name.rpartition("_")
            if name in self.groups:
                label = name
            elif not (position.isdecimal() and (label in self.groups or (label in dense and position == "0"))):
                continue
            members = self.groups.get(label, (label,))
            raise InputError(
                f"{weights_file}: has a weight '{name}', but '{label}' has {len(members)} value(s) in {lists_file}; "
                f"write a line for each of {', '.join(members)}"
            )

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        groups = {label: tuple(members) for label, members in stored["groups"].items()}
        return cls(tuple(stored["dense"]), groups, tuple(stored["families"]))
