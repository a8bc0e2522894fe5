"""`--scoring-model`, with tiny models of Hugging Face's own classes."""

import json
import random
from functools import partial
from pathlib import Path

import pytest
import sentencepiece
import tokenizers
import torch
import transformers
from harness import run, write
from inline import tune_inline

import pipeline
from pipeline.lists.model_scores import ModelScores
from pipeline.pytorch.pretrained import Pretrained

CPU = torch.device("cpu")
WORDS = {word: number for number, word in enumerate(["<pad>", "</s>", "<unk>", *"abcdef"])}
SMALL = {"vocab_size": len(WORDS), "pad_token_id": 0, "eos_token_id": 1, "bos_token_id": 1}
CONFIGS = {
    "gpt": (
        transformers.AutoModelForCausalLM,
        transformers.GPT2Config(n_embd=8, n_layer=1, n_head=2, n_positions=16, initializer_range=1.0, **SMALL),
    ),
    "t5": (
        transformers.AutoModelForSeq2SeqLM,
        transformers.T5Config(d_model=8, d_kv=4, d_ff=8, num_layers=1, num_heads=2, decoder_start_token_id=0, **SMALL),
    ),
    "bert": (
        transformers.AutoModelForMaskedLM,
        transformers.BertConfig(
            hidden_size=8, num_hidden_layers=1, num_attention_heads=2, intermediate_size=8, **SMALL
        ),
    ),
}


def saved(name):
    torch.manual_seed(1)
    kind, config = CONFIGS[name]
    (model := kind.from_config(config).eval()).save_pretrained(name)
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel(WORDS, "<unk>"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer.post_processor = tokenizers.processors.TemplateProcessing("$A </s>", special_tokens=[("</s>", 1)])
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, eos_token="</s>", pad_token="<pad>"
    ).save_pretrained(name)
    return model


def ids(text):
    return torch.tensor([[WORDS[word] for word in text.split()]])


def own_log_probability(model, text, source=None):
    if source is None:
        tokens = ids(f"</s> {text} </s>")
        return -model(tokens, labels=tokens).loss.item() * (tokens.shape[1] - 1)
    return -model(ids(f"{source} </s>"), labels=ids(f"{text} </s>")).loss.item() * (len(text.split()) + 1)


@pytest.mark.parametrize(("name", "source"), [("gpt", None), ("t5", "c a")])
def test_a_batch_gets_the_models_own_log_probabilities(name, source):
    model, texts = saved(name), ["a b c d", "", "f", "b b a"]
    found = ModelScores(name, "cpu", None).of((source or "").encode(), [text.encode() for text in texts])
    assert found == pytest.approx([own_log_probability(model, text, source) for text in texts], rel=1e-5)


@pytest.fixture
def lists():
    """The reference of each list is the candidate that the language model likes best."""
    model, pick = saved("gpt"), random.Random(1)
    texts = [[" ".join(pick.choices("abcdef", k=5)) for _ in range(5)] for _ in range(20)]
    records = (
        {"id": id, "text": text, "features": {"am": pick.random()}} for id, own in enumerate(texts) for text in own
    )
    write("lists", "".join(json.dumps(record) + "\n" for record in records))
    write("references", "".join(max(own, key=lambda text: own_log_probability(model, text)) + "\n" for own in texts))
    return {"nbest": "lists", "reference": "references", "score": "wer", "epochs": 2}


def test_its_score_is_tuned_kept_and_used_by_rerank(lists, monkeypatch):
    weights = tune_inline(**lists, scoring_model="gpt").weights
    assert weights["ListModel:gpt"] > 0
    kept = next(Path("work/scores").iterdir())
    kept.write_bytes(kept.read_bytes().replace(b"-", b"-1", 1))
    calls, compute = [], Pretrained.log_probabilities
    monkeypatch.setattr(Pretrained, "log_probabilities", lambda *given: calls.append(1) or compute(*given))
    assert tune_inline(**lists, scoring_model="gpt", overwrite=True).weights == weights
    assert len(calls) == 1  # for the damaged line
    Path("gpt").rename("moved")
    best = run("shardtune rerank -w work/weights.final.gz lists --scoring-model moved").stdout
    assert len(set(best.splitlines()) & set(Path("references").read_text().splitlines())) >= 18


@pytest.mark.parametrize(
    ("name", "message"),
    [("t5", "needs the source"), ("bert", "it is an encoder"), ("./nowhere/at/all", "cannot be used")],
)
def test_a_model_that_cannot_score_the_lists_is_refused(lists, name, message):
    if name in CONFIGS:
        saved(name)
    with pytest.raises(pipeline.InputError, match=message):
        tune_inline(**lists, scoring_model=name)


def test_a_text_past_the_models_limit_is_refused_with_its_list(lists):
    write("lists", Path("lists").read_text() + json.dumps({"id": 19, "text": "a " * 20, "features": {"am": 1}}))
    with pytest.raises(pipeline.InputError, match=r"lists: .*19.* has a text of 22 tokens"):
        tune_inline(**lists, scoring_model="gpt")


def translator(name):
    """Saves a multilingual model, and returns it with a function that makes its tokenizer for two languages."""
    sizes = {"layers": 1, "attention_heads": 2, "ffn_dim": 8}
    sizes = {f"{side}_{part}": size for side in ("encoder", "decoder") for part, size in sizes.items()}
    words = {word: n for n, word in enumerate(["<s>", "<pad>", "</s>", "<unk>", "▁", "a", "b", "▁a", "▁b"])}
    if name == "m2m":
        with Path("pieces").open("wb") as file:
            options = {"vocab_size": 12, "hard_vocab_limit": False, "model_type": "bpe", "minloglevel": 2}
            sentencepiece.SentencePieceTrainer.train(sentence_iterator=iter(["a b"] * 5), model_writer=file, **options)
        tokenizer = partial(transformers.M2M100Tokenizer, write("words", json.dumps(words)), "pieces")
    else:
        tokenizer = partial(transformers.NllbTokenizer, vocab=words, merges=[("▁", "a"), ("▁", "b")])
    torch.manual_seed(1)
    config = transformers.M2M100Config(vocab_size=300, d_model=8, init_std=1.0, **sizes)
    (model := transformers.M2M100ForConditionalGeneration(config).eval()).save_pretrained(name)
    tokenizer().save_pretrained(name)
    return model, tokenizer


@pytest.mark.parametrize(("name", "source", "target"), [("m2m", "de", "fr"), ("nllb", "deu_Latn", "fra_Latn")])
def test_a_multilingual_translator_scores_in_the_languages_that_are_named(name, source, target):
    (model, tokenizer), texts = translator(name), ["a b a", "b", ""]
    own = tokenizer(src_lang=source, tgt_lang=target)
    batches = [own("b a", text_target=text, return_tensors="pt") for text in texts]
    wanted = [-model(**batch).loss.item() * batch.labels.shape[1] for batch in batches]
    named = Pretrained(f"{name}:{source}:{target}", CPU)
    assert named.log_probabilities("b a", texts) == pytest.approx(wanted, rel=1e-5)
    assert named.digest != Pretrained(f"{name}:{target}:{source}", CPU).digest
    for given, message in ((name, "target language"), (f"{name}:{source}:xx", "does not know.*'xx'")):
        with pytest.raises(pipeline.InputError, match=message):
            Pretrained(given, CPU)
    own.save_pretrained(name)
    assert Pretrained(name, CPU).digest == named.digest


@pytest.mark.parametrize("name", ["gpt", "t5"])
def test_a_folder_without_a_tokenizer_is_refused(name):
    kind, config = CONFIGS[name]
    kind.from_config(config).save_pretrained(name)
    with pytest.raises(pipeline.InputError, match="tokenizer"):
        Pretrained(name, CPU)


def test_a_model_whose_scores_would_be_no_probabilities_is_refused():
    saved("gpt")
    config = transformers.XLNetConfig(d_model=8, n_layer=1, n_head=2, d_inner=8, initializer_range=1.0, **SMALL)
    transformers.XLNetLMHeadModel(config).save_pretrained("gpt")
    transformers.FSMTConfig().save_pretrained("fsmt")
    for name, message in (("gpt", "looks ahead"), ("fsmt", "source language")):
        with pytest.raises(pipeline.InputError, match=message):
            Pretrained(name, CPU)
