"""The options of the metrics."""

from shards.options import Group, option

TOKENIZERS = ("none", "13a", "intl", "zh", "char", "ja-mecab", "ko-mecab")


class MetricOptions(Group):
    """How candidates are scored against their references."""

    score: str = option("nakov", "The gold score.", "s", table="pipeline.metrics:METRICS", varies=True, topic="Method")
    N: int = option(4, "The longest n-gram of the BLEU scores.", low=1, high=20)
    nakov_fix: float = option(1.0, "What `nakov` adds to the reference length.", low=0)
    match_length: bool = option(False, "Steer `nakov_fix` until the 1-best is as long as the references.", varies=True)
    chiang_decay: float = option(0.9, "The decay of `chiang`'s context.", low=0, high=1)
    lowercase: bool = option(False, "Lowercase the text for scoring.")
    tokenize: str = option("none", "Tokenise the text for scoring, as sacrebleu does.", choices=TOKENIZERS, varies=True)
    subwords: str = option("none", "Join subwords for scoring.", choices=("none", "bpe", "sentencepiece"))

    @property
    def scores_rankings(self) -> bool:
        return self.score.partition("@")[0] in ("ndcg", "map", "mrr")

    @property
    def has_supplied_gold(self) -> bool:
        return self.score == "supplied" or self.scores_rankings
