"""`medcycle data ...`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from medcycle.errors import InputError
from medcycle.harness.commands import data_import, options
from medcycle.harness.console import console
from medcycle.harness.disk.out import writable_folder

if TYPE_CHECKING:
    import polars as pl

    from medcycle.model.config.data import DataSettings
    from medcycle.model.data.data_set import DataSet

app = typer.Typer(help="Get, examine, prepare and export data sets.", no_args_is_help=True)
app.command("import")(data_import.import_export)

Folders = Annotated[
    list[Path] | None,
    typer.Argument(
        metavar="[DIR]...", help="One data set; MIMIC-CXR may be two. Default: the phantom set."
    ),
]
Split = Annotated[Literal["train", "val", "test"], typer.Option(help="Which split.")]
Assignments = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a data.* setting. Repeats."),
]
OPEN_I = "https://openi.nlm.nih.gov/imgs/collections"
TRANSLATOR = "Helsinki-NLP/opus-mt-es-en"


@app.command()
def check(
    folders: Folders = None,
    decode: Annotated[bool, typer.Option(help="Decode every image, to find corrupt ones.")] = True,
    as_json: options.Json = False,
    assignments: Assignments = None,
    cache: options.Cache = None,
) -> None:
    """Print what a data set holds, what is left out of it, and what would stop a sweep."""
    from medcycle.model.data.survey import survey, survey_text

    data, _, cache = _read(folders, assignments, cache, afresh=True)
    found = survey(data, cache, decode=decode)
    typer.echo(json.dumps(found, indent=2) if as_json else survey_text(found))
    if found["problems"]:
        raise InputError("\n".join(found["problems"]))
    if not as_json:
        typer.echo("\nThese checks found nothing that would stop a sweep.")


@app.command()
def fetch(
    name: Annotated[Literal["iu-xray"], typer.Argument(help="The only open set with reports.")],
    folder: Annotated[Path, typer.Argument(metavar="[DIR]")] = Path("iu_xray"),
    url: Annotated[str, typer.Option(help="Where the two archives lie.")] = OPEN_I,
) -> None:
    """Download IU X-ray from Open-i (1.4 GB) and unpack it. Run it again to continue."""
    from medcycle.model.data.fetch import fetch_iu_xray

    folder = writable_folder(folder, "the folder")
    fetch_iu_xray(url, folder)
    console.print(
        f"IU X-ray (Demner-Fushman et al., 2016; CC BY-NC-ND 4.0) is in {folder}.\n"
        "Open-i gives no split and no views. Add R2Gen's annotation.json for the standard split, "
        "and Kaggle's indiana_projections.csv for the views.",
        soft_wrap=True,
    )


@app.command()
def pseudo_reports(
    folders: Folders = None,
    count: Annotated[int, typer.Option(min=0, help="How many images; 0 for all.")] = 10,
    assignments: Assignments = None,
    out: options.OutFile = None,
    cache: options.Cache = None,
) -> None:
    """Preview some images' labels and pseudo-reports, as CSV."""
    import polars as pl

    from medcycle.harness.disk.report_csv import write_csv
    from medcycle.model.data.data_set import LABELLED
    from medcycle.model.data.translations import read_translations, translations_file

    data, settings, cache = _read(folders, assignments, cache)
    translated = settings.pseudo_reports == "translations"
    usable = pl.col("foreign") != "" if translated else LABELLED
    rows = data.table.filter(usable & data.in_view & (pl.col("image") != ""))
    if rows.is_empty():
        wanted = "reports to translate" if translated else "labelled images"
        raise InputError(f"{data.title} has no {wanted}.")
    rows = rows.gather_every(max(1, len(rows) // count))[:count] if count else rows
    if translated:
        file = Path(settings.translations or translations_file(data.name, cache)).expanduser()
        texts = read_translations(file, rows.with_columns(path="image")).texts
    elif settings.pseudo_reports == "sentences":
        texts = pl.Series(_from_sentences(data, rows, settings))
    else:
        texts = pl.Series(_said(data, rows, settings, " 0"))
    labels = pl.col("labels").str.replace_many(["\t", "\n"], ["/", "; "])
    write_csv(rows.select("image", labels, pseudo_report=texts), out, _inputs(folders))


@app.command()
def translate(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="PadChest, or your own table.")],
    model: Annotated[str, typer.Option(help="A Hugging Face name, or a folder.")] = TRANSLATOR,
    prompt: Annotated[str, typer.Option(help="Put before each sentence, as T5 needs.")] = "",
    batch_size: Annotated[int, typer.Option(min=1, help="Sentences translated together.")] = 64,
    given: Annotated[
        Path | None, typer.Option("--from", metavar="FILE", help="Take these translations instead.")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Default: the cache, where a sweep finds it."),
    ] = None,
    cache: options.Cache = None,
) -> None:
    """Translate a data set's reports into English on this machine. Run it again to continue."""
    import polars as pl

    from medcycle.harness.disk.report_csv import write_csv
    from medcycle.model.data import translations
    from medcycle.model.data.data_set import ON_DISK
    from medcycle.model.files import digest

    data, _, cache = _read([folder], None, cache)
    rows = data.table.filter(pl.col("foreign") != "")
    if rows.is_empty():
        raise InputError(
            f"{data.title} has no reports to translate: PadChest's column Report, or your own "
            "table's column foreign_report."
        )
    default = translations.translations_file(data.name, cache)
    writable_folder((out or default).parent, "--out")
    if given:
        rows = rows.filter(ON_DISK) if rows.select(ON_DISK.any()).item() else rows
        read = translations.read_translations(given.expanduser(), rows.with_columns(path="image"))
        table = rows.select(report="foreign", translation=read.texts).unique(maintain_order=True)
        if table["report"].str.to_lowercase().is_duplicated().any():  # one text, several wordings
            table = rows.select("image", translation=read.texts)
        translator = read.translator
    else:
        journal = default.with_name(f"{digest([model, prompt])}.jsonl")
        translator, run = model, translations.load_translator(model, prompt)
        texts = rows["foreign"].sort()  # they are matched in any letter case, so one serves all
        texts = texts.filter(texts.str.to_lowercase().is_first_distinct())
        done = translations.translate_reports(texts, run, journal, batch_size)
        table = pl.DataFrame({"report": list(done), "translation": list(done.values())})
    inputs = [*_inputs([folder]), *([given] if given else [])]
    write_csv(table.with_columns(translator=pl.lit(translator)), out or default, inputs)
    use = f" --set data.translations={out}" if out else ""
    console.print(
        f"Wrote {len(table):,} translations to {out or default}.\n"
        f"Train on them with --set data.pseudo_reports=translations{use}",
        soft_wrap=True,
    )


@app.command()
def references(
    folders: Folders = None,
    split: Split = "test",
    assignments: Assignments = None,
    out: options.OutFile = None,
    cache: options.Cache = None,
) -> None:
    """Export a split's ids and reports, with the image to report on, for `medcycle score`."""
    import polars as pl

    from medcycle.harness.disk.report_csv import write_csv

    cases = _reported(_read(folders, assignments, cache)[0], split)
    table = cases.select("id", "report", "patient", image=pl.col("path").replace("", None))
    write_csv(table, out, _inputs(folders))


@app.command()
def similarity(
    folders: Folders = None,
    split: Split = "test",
    chexbert: Annotated[
        Path | None, typer.Option(metavar="FILE", help="chexbert.pth, for the second measure.")
    ] = None,
    encoder: Annotated[
        tuple[str, int, float] | None,
        typer.Option(metavar="MODEL LAYER BASELINE", help="For BERTScore. Default: DistilRoBERTa."),
    ] = None,
    assignments: Assignments = None,
    cache: options.Cache = None,
) -> None:
    """Print how close pseudo-reports are to the real reports, by the paper's two measures."""
    from medcycle.model.labels import load_chexbert
    from medcycle.model.scoring.similarity import (
        DISTILROBERTA,
        BertModel,
        bertscores,
        embedding_cosines,
    )

    data, settings, _ = _read(folders, assignments, cache)
    studies = _reported(data, split).drop_nulls("labels").unique("study", maintain_order=True)
    if studies.is_empty():
        raise InputError(f"The {split} split of {data.title} has no labels.")
    pseudo, real = _said(data, studies, settings, ""), studies["report"].to_list()
    bert = BertModel(*encoder) if encoder else DISTILROBERTA
    result: dict[str, object] = {"studies": len(studies)}
    if chexbert:
        model = load_chexbert(chexbert)
        result["chexbert"] = float(embedding_cosines(pseudo, real, model.embed).mean())
        result["chexbert_signature"] = model.signature
    result["bertscore"] = float(bertscores(pseudo, real, bert).mean())
    typer.echo(json.dumps(result | {"bertscore_signature": bert.signature}, indent=2))


def _read(
    folders: list[Path] | None,
    assignments: list[str] | None,
    cache: Path | None,
    afresh: bool = False,
) -> tuple["DataSet", "DataSettings", Path]:
    from medcycle.harness.plan.data_flags import cache_folder, read_data_set
    from medcycle.model.config.data import DataSettings

    changes = dict(assignment.partition("=")[::2] for assignment in assignments or ())
    settings = DataSettings().updated(
        {name.strip().removeprefix("data."): value for name, value in changes.items()}
    )
    cache = cache_folder(cache, folders or [])
    return read_data_set(folders or [], cache, settings, afresh), settings, cache


def _reported(data: "DataSet", split: str) -> "pl.DataFrame":
    from medcycle.model.data.assembly import require_reports, with_split
    from medcycle.model.data.data_set import REPORTED
    from medcycle.model.data.parts import incomplete_test

    require_reports(data, "This command")
    cases = with_split(data, split).cases(split).filter(data.scored)
    if len(lacking := cases.filter(~REPORTED)) == len(cases):
        raise InputError(f"The {split} split has no reports.")
    if split == "test" and len(lacking):
        raise incomplete_test(data, "a report", lacking)
    return cases.filter(REPORTED)


def _said(data: "DataSet", rows: "pl.DataFrame", settings: "DataSettings", seed: str) -> list[str]:
    from medcycle.model.data.phrases import phrases_for
    from medcycle.model.data.pseudo_reports import pseudo_report
    from medcycle.model.data.records import unpack

    phrases = phrases_for(data.schema, data.table["labels"], settings.phrases)
    labelled = rows.select("study", "labels").iter_rows()
    return [pseudo_report(unpack(labels), study + seed, phrases) for study, labels in labelled]


def _from_sentences(data: "DataSet", rows: "pl.DataFrame", settings: "DataSettings") -> list[str]:
    """A sweep draws on its own training reports. A preview has only those of this data set."""
    import polars as pl

    from medcycle.model.data.assembly import require_reports
    from medcycle.model.data.data_set import TRAINING
    from medcycle.model.data.observations import known_labels
    from medcycle.model.data.phrases import phrases_for
    from medcycle.model.data.real_sentences import SentenceBank
    from medcycle.model.data.records import unpack

    require_reports(data, "A preview of `sentences`")
    phrases = phrases_for(data.schema, data.table["labels"], settings.phrases)
    bank = SentenceBank(data.reports(TRAINING)["report"].to_list(), phrases)
    # All rows' labels, which show what the data set records.
    every = pl.concat([rows.select("labels"), data.table.select("labels").drop_nulls().unique()])
    flags = known_labels([*map(unpack, every["labels"])], data.schema, phrases, own=data.own)
    return [bank.say(row, f"{study} 0") for row, study in zip(flags, rows["study"], strict=False)]


def _inputs(folders: list[Path] | None) -> list[Path]:
    """The files that --out must not overwrite."""
    from medcycle.model.data.readers.layouts import recognise

    layouts = (recognise(folder.expanduser()) for folder in folders or ())
    return [path for layout in layouts for paths in layout.files.values() for path in paths]
