"""Train, tune and evaluate chest X-ray report generators without image-report pairs."""

from pathlib import Path as _Path

__version__ = "0.1.0"
__all__ = ["__version__"]

# A wheel holds model/, harness/, results/ and search_spaces/ inside this package, so that those
# generic names never meet a user's own. In a checkout they lie beside it instead.
_here = _Path(__file__).resolve().parent
if not (_here / "harness").is_dir():
    __path__.append(str(_here.parent))
