"""The value of `--languages`."""

import re

from shards.errors import InputError

# A language, perhaps with a script or a region: en, zh_Hant, pt-BR.
_CODE = r"([^\W_]+)(?:_[^\W_]+|-(?:[A-Z]{2}|[A-Z][a-z]{3}|\d{3}))*"
# Other spellings of the codes by which sacremoses and sacrebleu choose their rules.
_ALSO = {
    "en": "eng",
    "fr": "fra fre",
    "it": "ita",
    "de": "deu ger",
    "es": "spa",
    "ru": "rus",
    "tr": "tur",
    "ja": "jpn jp",
    "zh": "zho chi cmn cn",
    "ko": "kor",
}
_USUAL = {other: code for code, others in _ALSO.items() for other in others.split()}


def parse_languages(value: str) -> tuple[str, str]:
    """The codes of the source and the target, without script and region. Unknown codes are as good as known ones."""
    if not (match := re.fullmatch(f"{_CODE}-{_CODE}", value.strip())):
        raise InputError(f"--languages {value}: expected the codes of source and target, as in de-en")
    source, target = (_USUAL.get(code.lower(), code.lower()) for code in match.groups())
    return source, target
