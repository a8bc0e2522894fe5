"""Whether two models' configurations and tokenisers give their weights the same meaning."""

import filecmp
import json
import re
from pathlib import Path
from typing import Any

from shards.errors import InputError

_DEFINING = re.compile(r"config|^modules\.json|token|vocab|merges|dict\.|label|bpe|\.(spm|model|pkl|joblib|npy|bin)$")
_FOR_USE = ("generation_config.json", "special_tokens_map.json")  # these say how to use a model, not what it is
# Settings that concern only training, saving or use, in which fine-tunings of one model may differ.
_INCIDENTAL = {  # by how the file's name begins
    "": r"_.*|.*(version|_path|_file|drop|dtype).*|architectures|use_cache|gradient_checkpointing|initializer_range"
    r"|finetuning_task|problem_type|task_specific_params|pad_token.*|(model_)?max_(seq_)?length",
    "tokenizer": r"pad.*|truncation.*|stride|chat_template|is_local|local_files_only|tokenizer_class|clean_up_.*",
    "adapter": r"r|lora_alpha|(rank|alpha)_pattern|use_rslora|init_lora_weights|inference_mode|auto_mapping",
}
_TABLES = ("id2label", "label2id", "vocab", "added_tokens_decoder")  # whose keys are data
_NEVER_IMPLIED = ("id2label", "quantization_config")
_SETS = ("target_modules", "exclude_modules", "modules_to_save", "target_parameters")


def read(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not readable as JSON ({error})") from None


def _comparable(key: str, value: Any) -> Any:
    if key in _SETS and isinstance(value, list):
        return sorted(map(str, value))
    if key == "merges" and isinstance(value, list):  # pairs, which older versions write as one string
        return [" ".join(map(str, pair)) if isinstance(pair, list) else pair for pair in value]
    if key.endswith("_token") and isinstance(value, dict):  # which newer versions write as its content alone
        return value.get("content")
    return Path(value).name if key == "base_model_name_or_path" and isinstance(value, str) else value


def _current(content: Any, name: str) -> Any:
    """What all versions of sentence-transformers mean by their files: they rename classes, and ways of pooling."""
    if name == "modules.json" and isinstance(content, list) and all(isinstance(each, dict) for each in content):
        return [(each.get("path"), str(each.get("type")).rpartition(".")[2]) for each in content]
    if isinstance(content, dict) and (flags := [key for key in content if key.startswith("pooling_mode_")]):
        modes = [
            re.sub(r"^pooling_mode_|(?<=cls)_token$|(?<=mean|_max)_tokens$", "", key) for key in flags if content[key]
        ]
        return {**content, "pooling_mode": modes[0] if len(modes) == 1 else modes}
    return content


def _difference(one: Any, other: Any, where: str, incidental: str, *, of_one_version: bool) -> str | None:
    """The first setting that differs. One that a file lacks was unknown to its writer, or else has its default."""
    if not (isinstance(one, dict) and isinstance(other, dict)) or where.endswith(_TABLES):
        return None if one == other else f"'{where}' is {other!r:.80}, but {one!r:.80}"
    for key in sorted(one.keys() | other.keys()):
        if re.fullmatch(incidental, key) and key != "base_model_name_or_path":
            continue
        values = [_comparable(key, each.get(key)) for each in (one, other)]
        is_implied = not any(values) or not (of_one_version or key in _NEVER_IMPLIED)
        if (key not in one or key not in other) and is_implied:
            continue
        inner = f"{where}.{key}".lstrip(".")
        if found := _difference(values[0], values[1], inner, incidental, of_one_version=of_one_version):
            return found
    return None


def check_fit(first: Path, other: Path) -> None:
    """Refuse two files of one name if they define the model, and do so differently."""
    name = first.name
    if not _DEFINING.search(name) or name in _FOR_USE or filecmp.cmp(first, other, shallow=False):
        return
    found: str | None = "its content is another than"
    if first.suffix == ".json":
        one, two = _current(read(first), name), _current(read(other), name)
        if isinstance(one, dict) and isinstance(two, dict) and ("config" in name or name == "tokenizer.json"):
            writers = [each.get("transformers_version") for each in (one, two)]
            of_one_version = writers[0] is not None and writers[0] == writers[1]
            incidental = "|".join(keys for start, keys in _INCIDENTAL.items() if name.startswith(start))
            found = _difference(one, two, "", incidental, of_one_version=of_one_version)
        elif one == two:
            found = None
    if found:
        raise InputError(f"{other}: {found} in {first}; models can be averaged only if they agree in this")
