"""Train, tune and evaluate chest X-ray report generators without image-report pairs."""

from importlib import import_module as _import_module
from pathlib import Path as _Path
from typing import TYPE_CHECKING

from medcycle.errors import InputError
from medcycle.registry import backbone, loss, method, metric

__version__ = "0.1.0"
__all__ = [
    "InputError",
    "__version__",
    "backbone",
    "cases",
    "label",
    "load",
    "loss",
    "method",
    "metric",
    "runs",
    "score",
    "sweep",
    "train",
]

# A wheel holds model/, harness/, results/ and search_spaces/ inside this package, so that those
# generic names never meet a user's own. In a checkout they lie beside it instead.
_here = _Path(__file__).resolve().parent
if not (_here / "harness").is_dir():
    __path__.append(str(_here.parent))

if TYPE_CHECKING:
    from medcycle.harness.api import cases, label, load, runs, score, sweep, train
else:

    def __getattr__(name: str) -> object:
        """Imports a documented function on first use, so that `import medcycle` stays quick."""
        if name not in __all__:
            raise AttributeError(f"module 'medcycle' has no attribute '{name}'")
        return getattr(_import_module("medcycle.harness.api"), name)

    def __dir__() -> list[str]:
        return __all__
