"""Write n-best lists of google-t5/t5-small, English to German, as JSON lines. Needs torch and transformers.

usage: t5_lists.py [BEAM] < english > lists.jsonl
"""

import html
import itertools
import json
import re
import sys

import torch
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

MODEL = "google-t5/t5-small"
BATCH = 4


def prompt(line: str) -> str:
    """The model expects plain text, so a tokenised, lowercased sentence is roughly restored."""
    text = re.sub(r" ([.,;:!?]|'s\b)", r"\1", html.unescape(line.strip()))
    return f"translate English to German: {text[:1].upper()}{text[1:]}"


def main(beam: int) -> None:
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    model = AutoModelForSeq2SeqLM.from_pretrained(MODEL).eval()
    prompts, first = map(prompt, sys.stdin), 0
    while batch := list(itertools.islice(prompts, BATCH)):
        inputs = tokenizer(batch, return_tensors="pt", padding=True)
        with torch.inference_mode():
            found = model.generate(
                **inputs,
                num_beams=beam,
                num_return_sequences=beam,
                max_new_tokens=2 * inputs["input_ids"].shape[1] + 10,
                early_stopping=True,
                output_scores=True,
                return_dict_in_generate=True,
            )
        texts = tokenizer.batch_decode(found.sequences, skip_special_tokens=True)
        for row, (text, score) in enumerate(zip(texts, found.sequences_scores.tolist(), strict=True)):
            print(json.dumps({"id": first + row // beam, "text": text, "features": {"t5": score}}), flush=True)
        first += len(batch)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 20)
