"""A model's folder. Each part is named after what it was made from, and cdec.ini, written last, names the parts.

So a part that is there can be reused, a half-made model is never opened, and the folder can be moved.
"""

import re
from pathlib import Path

import mixing
from pipeline.work import digests
from shards import flatfile, streams
from shards.errors import InputError

_MARK = "# A model by 'shardtune prepare'"
_PART = re.compile(r"(index|lm|classlm|classes|alignment|weights)\.[0-9a-f]{12}\.(bin|gz|txt)")

_INI = """\
{mark}, format {version}. Paths are relative to this file.
formalism=scfg
corpus_index={model.index.name}
split_unknown_words=true
extra_rule_features=true
min_rule_share=0.02
weights={model.weights.name}
add_pass_through_rules=true
pass_through_common_words=false
scfg_max_span_limit=15
intersection_strategy=cube_pruning
cubepruning_pop_limit=30
feature_function=KLanguageModel {model.lm.name}
feature_function=KLanguageModel -n ClassModel -m {model.classes.name} {model.class_lm.name}
feature_function=WordPenalty
feature_function=RuleIdentityFeatures
feature_function=RuleSourceBigramFeatures
feature_function=RuleTargetBigramFeatures
feature_function=RuleShape
feature_function=LexicalFeatures 1 1 1
"""

# Round figures with the usual signs, whatever the languages. AdaDelta's steps have a fixed size, so the scale of
# these weights acts as its learning rate.
START_WEIGHTS = {
    "ClassModel": 0.05,
    "ClassModel_Emit": 0.03,
    "CountEF": 0.01,
    "EgivenFCoherent": -0.15,
    "Glue": -0.02,
    "IsDoubletonFE": -0.1,
    "IsRareFE": -0.05,
    "IsSingletonF": -0.1,
    "IsSingletonFE": -0.2,
    "LanguageModel": 0.1,
    "LanguageModel_OOV": -0.3,
    "MaxLexEgivenF": -0.1,
    "MaxLexFgivenE": -0.08,
    "PassThrough": -0.35,
    "SampleCountF": -0.04,
    "UnlinkedE": -0.08,
    "UnlinkedF": -0.05,
    "Unsplit": -0.1,
    "WordPenalty": -0.4,
}


class ModelFolder:
    def __init__(self, root: Path, index_digest: str, lm_digest: str) -> None:
        self.root, self.ini = root, root / "cdec.ini"
        self.lm = root / f"lm.{lm_digest[:12]}.bin"
        self.index = root / f"index.{index_digest[:12]}.bin"
        self.alignment = root / f"alignment.{index_digest[:12]}.gz"
        self.classes = root / f"classes.{index_digest[:12]}.txt"
        self.class_lm = root / f"classlm.{index_digest[:12]}.bin"
        self.weights = root / f"weights.{digests.of_model(START_WEIGHTS)[:12]}.txt"

    def refuse_foreign(self) -> None:
        if self.root.exists() and not self.root.is_dir():
            raise InputError(f"{self.root}: is no folder")
        if self.ini.exists() and not streams.starts_with(self.ini, _MARK.encode()):
            raise InputError(f"{self.ini}: is not ours, and would be lost; prepare the model in another folder")

    def _kept_ini(self) -> str | None:
        """A cdec.ini that names this index and language model already stays, with the user's changes to it."""
        text = self.ini.read_text(errors="replace") if self.ini.exists() else ""
        return text if self.index.name in text and self.lm.name in text else None

    @property
    def uses_classes(self) -> bool:
        return (text := self._kept_ini()) is None or self.class_lm.name in text

    def publish(self) -> None:
        parts = {path.name for path in (self.lm, self.index, self.alignment, self.classes, self.class_lm, self.weights)}
        kept = self._kept_ini()
        text = kept or _INI.format(mark=_MARK, version=flatfile.VERSION, model=self)
        if self.weights.name in text and not self.weights.exists():
            mixing.save(START_WEIGHTS, self.weights)
        if not kept:
            streams.write(self.ini, text.encode())
        for path in self.root.iterdir():
            if _PART.fullmatch(path.name) and path.name not in parts and path.name not in text:
                path.unlink()
