"""A model is its whole folder, and the mean appears whole or not at all."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch

import mixing
from mixing.average import average_files
from mixing.checkpoints.staging import staged
from shards import InputError


def folder(name, value=1.0, files=None):
    for file, content in {"model.safetensors": None, **(files or {})}.items():
        (path := Path(name, file)).parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            mixing.save({"w": np.array([value])}, path)
        else:
            path.write_text(content if isinstance(content, str) else json.dumps(content))
    return name


def files_of(name):
    return sorted(str(path.relative_to(name)) for path in Path(name).rglob("*") if path.is_file())


def test_all_weights_are_averaged_and_what_describes_them_is_kept(caplog):
    kept = {"2_Dense/model.safetensors": None, "1_Pooling/config.json": {"mean": True}, "head.npz": None, "a.spm": "x"}
    left = dict.fromkeys(["optimizer.pt", "onnx/model.onnx", "pytorch_model.bin", "checkpoint-5/config.json"], "x")
    one, two = (
        folder(name, value, {**kept, **left, "README.md": name, ".git/HEAD": ""})
        for name, value in (("a", 1.0), ("b", 3.0))
    )
    average_files([one, two], "mean", None)
    assert files_of("mean") == sorted([*kept, "README.md", "model.safetensors"])
    assert [mixing.load(f"mean/{name}")["w"][0] for name in ("", "2_Dense", "head.npz")] == [2, 2, 2]
    assert all(name.partition("/")[0] in caplog.text for name in left)
    with pytest.raises(InputError, match="one file cannot hold"):
        average_files([one, two], "mean.npz", None)
    with pytest.raises(InputError, match="c: has no weights for 2_Dense"):
        average_files([folder("c"), one], "other", None)


@pytest.mark.parametrize(
    ("name", "one", "two", "message"),
    [
        ("config.json", {"id2label": {"0": "a", "1": "b"}}, {"id2label": {"0": "b", "1": "a"}}, "'id2label' is"),
        ("config.json", {"transformers_version": "5"}, {"transformers_version": "5", "act": "relu"}, "'act' is"),
        ("1_Pooling/config.json", {"pooling_mode_cls_token": True}, {"pooling_mode": "mean"}, "'pooling_mode' is"),
        ("1_Pooling/config.json", {"pooling_mode_mean_tokens": True}, {"pooling_mode": "mean"}, None),
        ("modules.json", [{"type": "models.Pooling"}], [{"type": "modules.Pooling"}], None),
        ("modules.json", [{"type": "models.Pooling"}], [{"type": "models.Dense"}], "its content"),
        ("1_Pooling/config.json", {"mode": "cls"}, {"mode": "mean"}, "'mode' is"),
        ("tokenizer.json", {"model": {"vocab": {"_a": 0}}}, {"model": {"vocab": {"_b": 0}}}, "'model.vocab' is"),
        ("vocab.txt", "a\nb\n", "b\na\n", "its content"),
        ("model_head.pkl", "a", "b", "its content"),
        ("config.json", "{}", "{", "not readable as JSON"),
        ("config.json", {"transformers_version": "4", "dropout": 0}, {"transformers_version": "5", "new": 1}, None),
        ("tokenizer.json", {"truncation": None, "merges": ["a b"]}, {"truncation": {}, "merges": [["a", "b"]]}, None),
        ("vocab.json", '{"a": 0, "b": 1}', '{"b":1,"a":0}', None),
    ],
)
def test_configurations_must_fit_in_what_gives_the_weights_their_meaning(name, one, two, message):
    models = [folder("a", 1.0, {name: one}), folder("b", 3.0, {name: two})]
    if message:
        with pytest.raises(InputError, match=f"b/{name}: {message}"):
            average_files(models, "mean", None)
        assert not Path("mean").exists()
    else:
        average_files(models, "mean", None)
        assert Path("mean", name).read_bytes() == Path("a", name).read_bytes()


def test_the_configuration_beside_a_file_of_weights_counts_too():
    models = [folder(name, 1.0, {"config.json": {"id2label": {"0": name}}}) for name in "ab"]
    with pytest.raises(InputError, match="id2label"):
        average_files([f"{name}/model.safetensors" for name in models], "mean.npz", None)


def test_an_earlier_mean_is_replaced_whole_and_nothing_else_is_lost():
    for name in "ab":
        average_files([folder(name, 1.0, {"config.json": {"label": name}})] * 2, "mean", None)
        Path("mean").chmod(0o700) if name == "a" else None
    assert Path("mean/config.json").read_text() == Path("b/config.json").read_text()
    assert Path("mean").stat().st_mode & 0o777 == 0o700
    Path("mean/notes").write_text("mine")
    for output, message in (("mean", "mean/notes: is no part"), ("a", "input"), ("b/x.pt", "input"), (".", "input")):
        with pytest.raises(InputError, match=message):
            average_files(["a", "b"] if output != "mean" else ["b", "b"], output, None)


def test_what_a_killed_call_left_is_cleared_and_a_living_one_is_not_disturbed():
    folder("a"), Path("out").mkdir()
    with staged(Path("out/mean")) as path:
        path.mkdir()
        with pytest.raises(InputError, match="another call"):
            average_files(["a", "a"], "out/mean", None)
    folder(path, files={"half": ""})
    average_files(["a", "a"], "out/mean", None)
    assert files_of("out") == ["mean/model.safetensors"]


@pytest.mark.parametrize("setting", [{"use_dora": True}, {"peft_type": "LOHA"}, {"init_lora_weights": "pissa"}])
def test_adapters_whose_mean_is_no_adapter_are_refused(setting):
    folder("a", files={"adapter_model.safetensors": None, "adapter_config.json": setting})
    with pytest.raises(InputError, match="merge each"):
        average_files(["a", "a"], "mean", None)


def tiny_bert():
    from transformers import BertConfig, BertModel

    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 12}
    torch.manual_seed(0)
    return BertModel(BertConfig(vocab_size=7, max_position_embeddings=16, **sizes))


@pytest.mark.slow
def test_the_mean_of_two_sentence_transformers_loads_in_their_library():
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import Dense, Pooling, Transformer
    from transformers import BertTokenizer

    tiny_bert().save_pretrained("bert")
    Path("bert/vocab.txt").write_text("[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\na\nb\n")
    BertTokenizer.from_pretrained("bert").save_pretrained("bert")
    models = [SentenceTransformer(modules=[Transformer("bert"), Pooling(8, "max"), Dense(8, 3)]) for _ in range(3)]
    for name, model in zip("ab", models, strict=False):
        for parameter in model.parameters():
            parameter.data += torch.randn_like(parameter) / 10
        model.save(name, create_model_card=False)
    one, two = (model.state_dict() for model in models[:2])
    models[2].load_state_dict({name: (one[name] + two[name]) / 2 for name in one})
    average_files(["a", "b"], "mean", None)
    assert np.allclose(SentenceTransformer("mean").encode(["a b"]), models[2].encode(["a b"]), atol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        [{"r": 2}, {"r": 2}],
        [{"r": 2, "use_rslora": True, "rank_pattern": {"query": 3}}, {"r": 4, "alpha_pattern": {"value": 3}}],
    ],
)
def test_the_mean_of_two_adapters_loads_in_peft_and_changes_the_model_by_their_mean(settings):
    from peft import LoraConfig, PeftModel, get_peft_model

    merged = []
    for seed, own in enumerate(settings, 1):
        base, targets = tiny_bert(), ["query", "value", "word_embeddings"]
        torch.manual_seed(seed)
        model = get_peft_model(base, LoraConfig(target_modules=targets, init_lora_weights=False, **own))
        model.save_pretrained(str(seed), save_embedding_layers=False)
        merged.append(model.merge_and_unload().state_dict())
    average_files(["1", "2"], "mean", [3, 1])
    mean = PeftModel.from_pretrained(tiny_bert(), "mean").merge_and_unload().state_dict()
    assert all(torch.allclose(mean[name], (3 * merged[0][name] + merged[1][name]) / 4, atol=1e-5) for name in mean)
