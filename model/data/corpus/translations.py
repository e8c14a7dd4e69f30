"""Translations of foreign reports, which serve as pseudo-reports (the paper's PadChest-Xlate).

`medcycle data translate` makes a file of them with `translate_reports`, and a sweep reads it.
"""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import polars as pl
from filelock import FileLock

from medcycle.errors import InputError, examples
from medcycle.model.data.readers.data_set import MAX_REPORT_CHARACTERS, too_long
from medcycle.model.data.readers.disk import image_key
from medcycle.model.progress import tracked
from medcycle.tabular import read_table

CACHE_FORMAT = 1
MAX_TOKENS = 256  # of one sentence
Translate = Callable[[Sequence[str]], list[str]]


class Translations(NamedTuple):
    """The English text of each image's foreign report, and what translated them."""

    texts: pl.Series  # row for row with the images; "" for one with no report
    translator: str


def translations_file(source: str, cache: Path) -> Path:
    """Returns the path in the cache at which `medcycle data translate` leaves its result."""
    return cache / f"translations-v{CACHE_FORMAT}" / f"{source}.csv"


def read_translations(file: Path, images: pl.DataFrame) -> Translations:
    """Finds the translation of each image's report in a table. Raises InputError if one is absent.

    The table has a column `translation`, and either the original `report` or the image's name.
    """
    keys = ["report", "ImageID", "image"]
    table = read_table(file, ["translation"], [*keys, "translator"])
    key = next((name for name in keys if name in table), None)
    if key is None:
        raise InputError(f"{file} needs a column 'report' or 'ImageID' beside 'translation'.")

    def matched(column: str) -> pl.Expr:
        """Normalises a column of reports, or of images' names, so that it can be joined on."""
        if key == "report":
            return pl.col(column).str.replace_all(r"\s+", " ").str.to_lowercase()
        return image_key(pl.col(column))

    known = table.filter(pl.col("translation") != "").select("translation", match=matched(key))
    known = known.unique(maintain_order=True)
    twice = known.filter(pl.col("match").is_duplicated())["match"].unique()
    if len(twice):
        raise InputError(f"{file} has two translations for {examples(twice.str.head(40), 3)}.")
    long = known.filter(pl.col("translation").str.len_chars() > MAX_REPORT_CHARACTERS)
    if len(long):
        raise too_long(long["match"].str.head(40))
    rows = images.select("path", "foreign", match=matched("foreign" if key == "report" else "path"))
    if key != "report" and rows["match"].n_unique() < len(rows):
        raise InputError(f"Images in different folders share a name, so {file} needs 'report'.")
    rows = rows.join(known, on="match", how="left", maintain_order="left")
    absent = rows.filter((pl.col("foreign") != "") & pl.col("translation").is_null())
    if len(absent):
        raise InputError(
            f"{file} lacks the translation for {examples(absent['path'], 3)}. Add them, or run "
            "`medcycle data translate`."
        )
    named = sorted(set(table["translator"]) - {""}) if "translator" in table else []
    return Translations(rows["translation"].fill_null(""), ", ".join(named) or f"file {file.name}")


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
