"""Translates reports into English, to serve as pseudo-reports (the paper's PadChest-Xlate)."""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from filelock import FileLock

from medcycle.errors import InputError
from medcycle.model.progress import tracked

MAX_TOKENS = 256  # of one sentence
Translate = Callable[[Sequence[str]], list[str]]


def translate_reports(
    reports: Iterable[str], translate: Translate, journal: Path, batch_size: int
) -> dict[str, str]:
    """Returns the English for each report, by its original text.

    Finished batches are appended to `journal`, so an interrupted call repeats none. It translates
    sentence by sentence, since models drop parts of longer texts, and most sentences recur.
    """
    sentences = {report: _sentences(report) for report in sorted(set(reports) - {""})}
    journal.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(journal.with_suffix(".lock")), journal.open("a+b") as file:
        file.seek(0)
        whole_lines, newline, _ = file.read().rpartition(b"\n")
        file.truncate(len(whole_lines + newline))  # an interruption may have torn the last line
        done: dict[str, str] = {}
        for line in whole_lines.splitlines():
            done |= json.loads(line)
        # Sentences of like length share a batch, so little of it is padding.
        wanted = {sentence for parts in sentences.values() for sentence in parts}
        left = sorted(wanted - done.keys(), key=lambda sentence: (len(sentence), sentence))
        starts = range(0, len(left), batch_size)
        for start in tracked(starts, len(starts), "Translating"):
            batch = left[start : start + batch_size]
            translated = dict(zip(batch, translate(batch), strict=True))
            file.write(json.dumps(translated).encode() + b"\n")
            file.flush()
            done |= translated
    return {
        report: " ".join(f"{done[part].strip(' .') or part}." for part in parts) or report
        for report, parts in sentences.items()
    }


def load_translator(name: str, prompt: str) -> Translate:
    """Loads a sequence-to-sequence model, and returns a function that translates sentences.

    `name` is a folder or a name on the hub. The model runs on this machine.
    """
    try:
        import sacremoses  # noqa: F401, without it Marian's tokenizer leaves punctuation as it is
        from transformers import AutoModelForSeq2SeqLM, AutoTokenizer
    except ImportError as error:
        raise InputError(
            "Translating needs more packages: pip install transformers sentencepiece sacremoses."
        ) from error
    from medcycle.model.networks.devices import default_device

    try:
        tokenizer = AutoTokenizer.from_pretrained(name)
        model = AutoModelForSeq2SeqLM.from_pretrained(name).to(default_device()).eval()
    except Exception as error:  # the hub client raises its HTTP library's errors too
        raise InputError(
            f"Cannot load the translation model '{name}' ({type(error).__name__}). Check the name "
            "and the connection, or download it elsewhere and pass --model FOLDER."
        ) from error

    def translate(sentences: Sequence[str]) -> list[str]:
        texts = [prompt + sentence for sentence in sentences]
        batch = tokenizer(
            texts, return_tensors="pt", padding=True, truncation=True, max_length=MAX_TOKENS
        ).to(model.device)
        longest = 2 * batch["input_ids"].shape[1] + 8
        tokens = model.generate(**batch, do_sample=False, max_length=longest)
        return tokenizer.batch_decode(tokens, skip_special_tokens=True)

    return translate


def _sentences(report: str) -> list[str]:
    """Splits a report at its full stops, which are dropped."""
    return [" ".join(part.split()) for part in re.split(r"\.(?:\s|$)", report) if part.strip()]
