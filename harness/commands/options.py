"""The flags that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

Data = Annotated[
    Path | None,
    Option(metavar="DIR", help="A paired set, cut into unpaired halves. Default: the phantom set."),
]
Images = Annotated[
    list[Path] | None, Option(metavar="DIR", help="Labelled training images. Repeats.")
]
Reports = Annotated[Path | None, Option(metavar="DIR", help="Training reports.")]
Val = Annotated[
    Path | None,
    Option(metavar="DIR", help="Validate on this set. Default: the data set of --reports."),
]
Test = Annotated[
    list[Path] | None, Option(metavar="DIR", help="Score on this set's test split. Repeats.")
]
Preset = Annotated[
    str | None,
    Option(
        metavar="NAME|FILE",
        help="Size and schedule: smoke, demo, cpu, study or paper. The default suits the data.",
    ),
]
Recipe = Annotated[
    str | None,
    Option(
        metavar="NAME|FILE",
        help="Method settings, such as paper or small_data. The default suits the preset.",
    ),
]
Protocol = Annotated[
    Literal["strict", "paper"] | None,
    Option(help="strict: full references, chosen by findings_lift. paper: cut ones, by BLEU-4."),
]
Assignments = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change a setting, such as loss.cm=2. Repeats."),
]
Out = Annotated[
    Path, Option(metavar="DIR", help="Holds sweeps, the MLflow database, artifacts and tables.")
]
Name = Annotated[str | None, Option(help="The name in MLflow and of the table files.")]
Cache = Annotated[
    Path | None,
    Option(metavar="DIR", help="Holds image and feature caches. Default: your user cache folder."),
]
TrackingUri = Annotated[
    str | None,
    Option(metavar="URI", help="MLflow store. Default: MLFLOW_TRACKING_URI, else SQLite in --out."),
]
ShareVocabulary = Annotated[
    bool,
    Option(
        "--share-vocabulary",
        help="Let a tracking server receive checkpoints trained on your own table.",
    ),
]
ShareReports = Annotated[
    bool, Option("--share-reports", help="Let a tracking server receive report text.")
]
Plugins = Annotated[
    list[str] | None,
    Option("--plugin", metavar="FILE|MODULE", help="Adds your own parts or metrics. Repeats."),
]
DryRun = Annotated[
    bool, Option("--dry-run", help="Show the plan, checks, time and disk, and stop.")
]
Labeller = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="builtin, chexbert:CHECKPOINT, or file:CSV[,CSV...] from an official labeller.",
    ),
]
Uncertain = Annotated[
    Literal["negative", "positive"] | None, Option(help="What an uncertain label counts as.")
]
Section = Annotated[
    Literal["findings", "impression", "both"] | None,
    Option(help="The references' section, if the file holds them apart, as ReXrank's do."),
]
Scorers = Annotated[
    list[str] | None,
    Option(
        "--scorer",
        metavar="NAME",
        help="radgraph_f1, radgraph_f1_radcliq, radcliq, ratescore or green, by radeval. Repeats.",
    ),
]
Radeval = Annotated[
    Path | None, Option(metavar="DIR", help="The Python environment that has radeval.")
]
ScoreFiles = Annotated[
    list[Path] | None,
    Option("--scores", metavar="FILE", help="A CSV of another tool's scores by report. Repeats."),
]
Costs = Annotated[
    list[str] | None,
    Option("--cost", metavar="COLUMN", help="A column of --scores where lower is better. Repeats."),
]
Json = Annotated[bool, Option("--json", help="Print JSON, with every figure in full.")]
OutFile = Annotated[
    Path | None, Option("--out", metavar="FILE", help="The CSV to write. Default: print it.")
]

DEFAULT_OUT = Path("runs")
