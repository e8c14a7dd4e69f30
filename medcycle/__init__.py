"""Train, tune and evaluate chest X-ray report generators without image-report pairs."""

from os import PathLike as _PathLike
from pathlib import Path as _Path
from typing import TYPE_CHECKING as _TYPE_CHECKING

from medcycle.errors import InputError

if _TYPE_CHECKING:
    from medcycle.model.reporter import Reporter

__version__ = "0.1.0"
__all__ = ["InputError", "__version__", "load"]

# A wheel holds model/, harness/, results/ and search_spaces/ inside this package, so that those
# generic names never meet a user's own. In a checkout they lie beside it instead.
_here = _Path(__file__).resolve().parent
if not (_here / "harness").is_dir():
    __path__.append(str(_here.parent))


def load(
    model: str | _PathLike[str],
    *,
    runs: str | _PathLike[str] = "runs",
    tracking_uri: str | None = None,
) -> "Reporter":
    """A trained model, with `report(file)` and `reports(files)`. For research, not for diagnosis.

    `model` is a checkpoint's folder, an MLflow URI, SWEEP for its best trial, or SWEEP/TRIAL.
    All but the first are looked for under `runs`, a sweep's --out, or at `tracking_uri`.
    """
    from medcycle.harness.reporting.trained_models import load_model

    return load_model(model, _Path(runs), tracking_uri)
