"""What the `data` commands make of one data set: references, pseudo-reports and translations."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from medcycle.errors import InputError
from medcycle.harness.disk.out import writable_folder, write_csv
from medcycle.harness.plan.data_flags import cache_folder, read_data_set
from medcycle.model.config.trial import DataSettings
from medcycle.model.data.corpus import translations
from medcycle.model.data.corpus.assembly import with_split
from medcycle.model.data.corpus.checks import incomplete_test, require_reports
from medcycle.model.data.corpus.phrases import phrases_for
from medcycle.model.data.findings import unpack
from medcycle.model.data.readers.data_set import LABELLED, ON_DISK, REPORTED, TRAINING, DataSet
from medcycle.model.data.readers.layouts import recognise
from medcycle.model.data.text.observations import known_labels
from medcycle.model.data.text.pseudo_reports import SentenceBank, pseudo_report
from medcycle.model.files import digest
from medcycle.model.labels import load_chexbert
from medcycle.model.scoring import similarity


@dataclass(frozen=True)
class OpenedData:
    """A data set, with the folders, settings and cache folder that it was read with."""

    data: DataSet
    folders: Sequence[Path]
    settings: DataSettings
    cache: Path

    def files(self) -> list[Path]:
        """Lists the data set's own tables, which --out must not overwrite."""
        layouts = (recognise(folder.expanduser()) for folder in self.folders)
        return [path for layout in layouts for paths in layout.files.values() for path in paths]


def open_data(
    folders: Sequence[Path] | None,
    assignments: Sequence[str] | None,
    cache: Path | None,
    afresh: bool = False,
) -> OpenedData:
    """Reads the data set that a command's flags name. With `afresh`, it uses no cached index."""
    folders = folders or []
    changes = dict(assignment.partition("=")[::2] for assignment in assignments or ())
    settings = DataSettings().updated(
        {name.strip().removeprefix("data."): value for name, value in changes.items()}
    )
    cache = cache_folder(cache, folders)
    return OpenedData(read_data_set(folders, cache, settings, afresh), folders, settings, cache)


def reference_table(data: DataSet, split: str) -> pl.DataFrame:
    """Returns the id, report, patient and image of each scored case of a split."""
    cases = _cases_with_reports(data, split)
    return cases.select("id", "report", "patient", image=pl.col("path").replace("", None))


def pseudo_report_table(opened: OpenedData, count: int) -> pl.DataFrame:
    """Returns the labels and pseudo-reports of `count` evenly spaced images, or of all for 0."""
    data = opened.data
    settings = opened.settings
    translated = settings.pseudo_reports == "translations"
    usable = pl.col("foreign") != "" if translated else LABELLED
    rows = data.table.filter(usable & data.in_view & (pl.col("image") != ""))
    if rows.is_empty():
        wanted = "reports to translate" if translated else "labelled images"
        raise InputError(f"{data.title} has no {wanted}.")
    if count:
        rows = rows.gather_every(max(1, len(rows) // count))[:count]
    if translated:
        file = settings.translations or translations.translations_file(data.name, opened.cache)
        images = rows.with_columns(path="image")
        texts = translations.read_translations(Path(file).expanduser(), images).texts
    elif settings.pseudo_reports in ("sentences", "mixed"):
        worded = _from_sentences(opened, rows)
        if settings.pseudo_reports == "mixed":  # training has both kinds for every image
            worded[::2] = _from_phrases(opened, rows, seed=" 0")[::2]
        texts = pl.Series(worded)
    else:
        texts = pl.Series(_from_phrases(opened, rows, seed=" 0"))
    labels = pl.col("labels").str.replace_many(["\t", "\n"], ["/", "; "])
    return rows.select("image", labels, pseudo_report=texts)


def pseudo_report_similarity(
    opened: OpenedData, split: str, chexbert: Path | None, encoder: tuple[str, int, float] | None
) -> dict[str, object]:
    """Compares each study's pseudo-report with its real report, by BERTScore and by CheXbert."""
    cases = _cases_with_reports(opened.data, split)
    studies = cases.drop_nulls("labels").unique("study", maintain_order=True)
    if studies.is_empty():
        raise InputError(f"The {split} split of {opened.data.title} has no labels.")
    pseudo = _from_phrases(opened, studies, seed="")
    real = studies["report"].to_list()
    bert = similarity.BertModel(*encoder) if encoder else similarity.DISTILROBERTA
    result: dict[str, object] = {"studies": len(studies)}
    if chexbert:
        model = load_chexbert(chexbert)
        result["chexbert"] = float(similarity.embedding_cosines(pseudo, real, model.embed).mean())
        result["chexbert_signature"] = model.signature
    result["bertscore"] = float(similarity.bertscores(pseudo, real, bert).mean())
    result["bertscore_signature"] = bert.signature
    return result


def write_translations(
    opened: OpenedData,
    out: Path | None,
    given: Path | None,
    model: str,
    prompt: str,
    batch_size: int,
) -> tuple[Path, int]:
    """Translates the foreign reports with a model, or takes the `given` translations.

    It writes them to `out`, or else to the cache, and returns that file and its number of rows.
    """
    data = opened.data
    rows = data.table.filter(pl.col("foreign") != "")
    if rows.is_empty():
        raise InputError(
            f"{data.title} has no reports to translate: PadChest's column Report, or your own "
            "table's column foreign_report."
        )
    default = translations.translations_file(data.name, opened.cache)
    file = out or default
    writable_folder(file.parent, "--out")
    inputs = opened.files()
    if given:
        inputs.append(given)
        table = _given_translations(rows, given)
    else:
        journal = default.with_name(f"{digest([model, prompt])}.jsonl")
        translator = translations.load_translator(model, prompt)
        texts = rows["foreign"].sort()  # they are matched in any letter case, so one serves all
        texts = texts.filter(texts.str.to_lowercase().is_first_distinct())
        done = translations.translate_reports(texts, translator, journal, batch_size)
        table = pl.DataFrame({"report": list(done), "translation": list(done.values())})
        table = table.with_columns(translator=pl.lit(model))
    write_csv(table, file, inputs)
    return file, len(table)


def _given_translations(rows: pl.DataFrame, file: Path) -> pl.DataFrame:
    """Reads a user's translations, keyed by report or, if one has several wordings, by image."""
    if rows.select(ON_DISK.any()).item():
        rows = rows.filter(ON_DISK)
    read = translations.read_translations(file.expanduser(), rows.with_columns(path="image"))
    table = rows.select(report="foreign", translation=read.texts).unique(maintain_order=True)
    if table["report"].str.to_lowercase().is_duplicated().any():
        table = rows.select("image", translation=read.texts)
    return table.with_columns(translator=pl.lit(read.translator))


def _cases_with_reports(data: DataSet, split: str) -> pl.DataFrame:
    """Selects a split's scored cases that have a report. In the test split, all must have one."""
    require_reports(data, "This command")
    cases = with_split(data, split).cases(split).filter(data.scored)
    lacking = cases.filter(~REPORTED)
    if len(lacking) == len(cases):
        raise InputError(f"The {split} split has no reports.")
    if split == "test" and len(lacking):
        raise incomplete_test(data, "a report", lacking)
    return cases.filter(REPORTED)


def _from_phrases(opened: OpenedData, rows: pl.DataFrame, seed: str) -> list[str]:
    data = opened.data
    phrases = phrases_for(data.schema, data.table["labels"], opened.settings.phrases)
    labelled = rows.select("study", "labels").iter_rows()
    return [pseudo_report(unpack(labels), study + seed, phrases) for study, labels in labelled]


def _from_sentences(opened: OpenedData, rows: pl.DataFrame) -> list[str]:
    """Words each row's labels with sentences of this data set's training reports.

    A sweep draws on its own training reports, which may be another data set's.
    """
    data = opened.data
    require_reports(data, "A preview of `sentences`")
    phrases = phrases_for(data.schema, data.table["labels"], opened.settings.phrases)
    bank = SentenceBank(data.reports(TRAINING)["report"].to_list(), phrases)
    # All rows' labels, which show what the data set records.
    every = pl.concat([rows.select("labels"), data.table.select("labels").drop_nulls().unique()])
    flags = known_labels([*map(unpack, every["labels"])], data.schema, phrases, own=data.own)
    return [bank.say(row, f"{study} 0") for row, study in zip(flags, rows["study"], strict=False)]
