"""A language model or a sequence-to-sequence model of Hugging Face, which scores the candidates of lists."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from mixing.arrays import to_numpy
from mixing.weights import Vector
from shards.errors import InputError

_BATCH_TOKENS = 1024  # each has a score for the whole vocabulary in memory
_IGNORED = -100  # PyTorch's label for padding


def _split(name: str) -> tuple[str, dict[str, str]]:
    """The model, and the languages that `MODEL:SOURCE:TARGET` gives its tokenizer."""
    match = None if Path(name).exists() else re.fullmatch(r"(.+):([\w-]+):([\w-]+)", name)
    return (match[1], {"src_lang": match[2], "tgt_lang": match[3]}) if match else (name, {})


def _check_tokenizer(tokenizer: Any, place: str, languages: dict[str, str]) -> None:
    """Each of these would give scores, but not the model's."""
    if len(tokenizer.get_vocab().keys() - {*tokenizer.get_added_vocab(), *tokenizer.all_special_tokens}) < 2:
        raise ValueError("it has no files of a tokenizer")
    if not hasattr(tokenizer, "set_tgt_lang_special_tokens"):
        if languages:
            raise ValueError("its tokenizer takes no languages")
        return
    if not (tokenizer.tgt_lang and tokenizer.init_kwargs.get("src_lang")):
        raise ValueError(
            f"it needs to know the source and the target language; name it as {place}:SOURCE:TARGET, in the codes of "
            "its tokenizer's src_lang and tgt_lang"
        )
    known = {*tokenizer.get_added_vocab(), *tokenizer.all_special_tokens, *getattr(tokenizer, "lang_code_to_id", ())}
    for code in (tokenizer.src_lang, tokenizer.tgt_lang):
        if not {code, f"__{code}__"} & known:
            raise ValueError(f"its tokenizer does not know the language '{code}'")


@contextmanager
def _refusing(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # each library below transformers has errors of its own
        cause = str(error).strip().partition("\n")[0]
        cause = f"it does not know {cause}" if isinstance(error, KeyError) else cause
        raise InputError(f"--scoring-model {name}: cannot be used: {cause}") from None


def _load(name: str) -> tuple[Any, Any]:
    """The tokenizer and the model. No code that comes with them is run."""
    try:
        import transformers
    except ModuleNotFoundError:
        raise InputError("--scoring-model needs transformers; install shardtune with pip install '.[torch]'") from None
    transformers.logging.disable_progress_bar()
    place, languages = _split(name)
    with _refusing(name):
        config = transformers.AutoConfig.from_pretrained(place, trust_remote_code=False)
        kind: Any = getattr(transformers, f"AutoModelFor{'Seq2SeqLM' if config.is_encoder_decoder else 'CausalLM'}")
        if not (config.is_encoder_decoder or getattr(config, "is_decoder", False)) and (
            type(config) in transformers.MODEL_FOR_MASKED_LM_MAPPING
        ):
            raise ValueError("it is an encoder, which gives a sentence no probability")
        if config.model_type == "fsmt":
            raise ValueError("FSMT's tokenizer reads every text as one of the source language")
        tokenizer = transformers.AutoTokenizer.from_pretrained(place, trust_remote_code=False, **languages)
        _check_tokenizer(tokenizer, place, languages)
        model, report = kind.from_pretrained(place, trust_remote_code=False, output_loading_info=True)
        if report["missing_keys"]:
            raise ValueError(f"its files lack the weights '{min(report['missing_keys'])}'")
        return tokenizer, model


def _batches(rows: Sequence[list[int]]) -> Iterator[Sequence[list[int]]]:
    size = max(1, _BATCH_TOKENS // max(map(len, rows)))
    return (rows[start : start + size] for start in range(0, len(rows), size))


class Pretrained:
    """Gives the natural logarithm of a candidate's probability, that of its end included."""

    def __init__(self, name: str, device: torch.device) -> None:
        self._name, (self._tokenizer, model) = name, _load(name)
        self._model, self._device = model.to(device, torch.float32).eval(), device
        self.needs_source = bool(model.config.is_encoder_decoder)
        self._end, start = self._tokenizer.eos_token_id, self._tokenizer.bos_token_id
        self._start = self._end if start is None else start
        if self._end is None and not self.needs_source:
            raise InputError(f"--scoring-model {name}: its tokenizer has no token for the end of a text")
        with _refusing(name):
            self._check_order()

    @torch.inference_mode()
    def _check_order(self) -> None:
        """A model that sees what follows a token gives it no probability. This also shows whether it runs at all."""
        specials = set(self._tokenizer.all_special_ids)
        one, other = [id for id in sorted(self._tokenizer.get_vocab().values()) if id not in specials][:2]
        rows = [[one, other, last, last, one] for last in (one, other)]
        logits = self._logits(self._padded(rows), self._encoded([one, other]) if self.needs_source else None)
        if not torch.allclose(logits[0, :2], logits[1, :2], rtol=1e-4, atol=1e-4):
            raise ValueError("it looks ahead in a text, and so gives it no probability")

    @cached_property
    def digest(self) -> str:
        """Of the weights, the vocabulary and the languages, wherever they came from."""
        digest = hashlib.sha256(repr(sorted(self._tokenizer.get_vocab().items())).encode())
        if hasattr(self._tokenizer, "set_tgt_lang_special_tokens"):
            digest.update(f"{self._tokenizer.src_lang} {self._tokenizer.tgt_lang}".encode())
        for tensor in self._model.state_dict().values():
            digest.update(to_numpy(tensor).tobytes())
        return digest.hexdigest()

    def _checked(self, rows: list[list[int]], table: Any) -> list[list[int]]:
        """`table` has a row for each token."""
        limit = getattr(self._model.config, "max_position_embeddings", None)
        if limit and (longest := max(map(len, rows))) > limit:
            raise InputError(f"has a text of {longest} tokens, but {self._name} takes at most {limit}")
        if max(map(max, filter(None, rows)), default=0) >= table.weight.shape[0]:
            raise InputError(f"has a text with a token that the tokenizer of {self._name} knows, but not its model")
        return rows

    def _padded(self, rows: Sequence[list[int]]) -> Tensor:
        longest = max(map(len, rows))
        return torch.tensor([[*row, *[_IGNORED] * (longest - len(row))] for row in rows], device=self._device)

    @staticmethod
    def _summed(logits: Tensor, labels: Tensor) -> Tensor:
        losses = functional.cross_entropy(logits.flatten(0, 1), labels.flatten(), reduction="none")
        return -losses.view(labels.shape).double().sum(1)

    def _encoded(self, source: list[int]) -> Any:
        tokens = self._padded(self._checked([source], self._model.get_input_embeddings()))
        return self._model.get_encoder()(tokens).last_hidden_state

    def _logits(self, tokens: Tensor, source: Any) -> Any:
        """Given a source, those of the tokens themselves, and else of the next. Padding comes last, and is not seen."""
        if source is None:
            return self._model(tokens.clamp(min=0), attention_mask=torch.ones_like(tokens), use_cache=False).logits
        encoded = (source.expand(len(tokens), -1, -1),)
        return self._model(encoder_outputs=encoded, labels=tokens.clone(), use_cache=False).logits

    def _alone(self, texts: Sequence[str]) -> Iterator[Tensor]:
        coded = self._tokenizer(list(texts), add_special_tokens=False, split_special_tokens=True).input_ids
        marked = [[self._start, *row, self._end] for row in coded]
        for tokens in map(self._padded, _batches(self._checked(marked, self._model.get_input_embeddings()))):
            yield self._summed(self._logits(tokens[:, :-1], None), tokens[:, 1:])

    def _given(self, source: str, texts: Sequence[str]) -> Iterator[Tensor]:
        codes = getattr(self._tokenizer, "supported_language_codes", ())  # of Marian
        if len(codes) > 1 and not source.startswith(tuple(codes)):
            raise InputError(f"has a source that does not begin with the target language, such as {min(codes)}")
        states, coded = self._encoded(self._tokenizer(source).input_ids), self._tokenizer(text_target=list(texts))
        for labels in map(self._padded, _batches(self._checked(coded.input_ids, self._model.get_output_embeddings()))):
            yield self._summed(self._logits(labels, states), labels)

    @torch.inference_mode()
    def log_probabilities(self, source: str, texts: Sequence[str]) -> Vector:
        """Of the candidates of one list. No batch holds those of another, so a score depends on its list alone."""
        scores: Vector = to_numpy(
            torch.cat([*(self._given(source, texts) if self.needs_source else self._alone(texts))])
        )
        return scores
