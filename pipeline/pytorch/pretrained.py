"""A language model or a sequence-to-sequence model of Hugging Face, which scores the candidates of lists."""

import hashlib
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from mixing.arrays import to_numpy
from mixing.weights import Vector
from shards.errors import InputError

_BATCH_TOKENS = 1024  # each has a score for the whole vocabulary in memory
_IGNORED = -100  # PyTorch's label for padding


def _load(name: str) -> tuple[Any, Any]:
    """The tokenizer and the model. No code that comes with them is run."""
    try:
        import transformers
    except ModuleNotFoundError:
        raise InputError("--scoring-model needs transformers; install shardtune with pip install '.[torch]'") from None
    transformers.logging.disable_progress_bar()
    try:
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
        kind: Any = getattr(transformers, f"AutoModelFor{'Seq2SeqLM' if config.is_encoder_decoder else 'CausalLM'}")
        if not (config.is_encoder_decoder or getattr(config, "is_decoder", False)) and (
            type(config) in transformers.MODEL_FOR_MASKED_LM_MAPPING
        ):
            raise ValueError("it is an encoder, which gives a sentence no probability")
        model, report = kind.from_pretrained(name, trust_remote_code=False, output_loading_info=True)
        if report["missing_keys"]:
            raise ValueError(f"its files lack the weights '{min(report['missing_keys'])}'")
        return transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False), model
    except Exception as error:  # each library below transformers has errors of its own
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"--scoring-model {name}: cannot be used: {cause}") from None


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

    @cached_property
    def digest(self) -> str:
        """Of the weights and the vocabulary, wherever they came from."""
        digest = hashlib.sha256(repr(sorted(self._tokenizer.get_vocab().items())).encode())
        for tensor in self._model.state_dict().values():
            digest.update(to_numpy(tensor).tobytes())
        return digest.hexdigest()

    def _checked(self, rows: list[list[int]]) -> list[list[int]]:
        limit = getattr(self._model.config, "max_position_embeddings", None)
        if limit and (longest := max(map(len, rows))) > limit:
            raise InputError(f"has a text of {longest} tokens, but {self._name} takes at most {limit}")
        return rows

    def _padded(self, rows: Sequence[list[int]]) -> Tensor:
        longest = max(map(len, rows))
        return torch.tensor([[*row, *[_IGNORED] * (longest - len(row))] for row in rows], device=self._device)

    @staticmethod
    def _summed(logits: Tensor, labels: Tensor) -> Tensor:
        losses = functional.cross_entropy(logits.flatten(0, 1), labels.flatten(), reduction="none")
        return -losses.view(labels.shape).double().sum(1)

    def _alone(self, texts: Sequence[str]) -> Iterator[Tensor]:
        coded = self._tokenizer(list(texts), add_special_tokens=False, split_special_tokens=True).input_ids
        for rows in _batches(self._checked([[self._start, *row, self._end] for row in coded])):
            tokens = self._padded(rows)  # padding comes last, so no token of the text attends to it
            inputs = tokens[:, :-1].clamp(min=0)
            logits = self._model(inputs, attention_mask=torch.ones_like(inputs), use_cache=False).logits
            yield self._summed(logits, tokens[:, 1:])

    def _given(self, source: str, texts: Sequence[str]) -> Iterator[Tensor]:
        tokens = self._padded(self._checked(self._tokenizer([source]).input_ids))
        states = self._model.get_encoder()(tokens).last_hidden_state
        for rows in _batches(self._checked(self._tokenizer(text_target=list(texts)).input_ids)):
            labels, encoded = self._padded(rows), (states.expand(len(rows), -1, -1),)
            yield self._summed(self._model(encoder_outputs=encoded, labels=labels, use_cache=False).logits, labels)

    @torch.inference_mode()
    def log_probabilities(self, source: str, texts: Sequence[str]) -> Vector:
        """Of the candidates of one list. No batch holds those of another, so a score depends on its list alone."""
        scores: Vector = to_numpy(
            torch.cat([*(self._given(source, texts) if self.needs_source else self._alone(texts))])
        )
        return scores
