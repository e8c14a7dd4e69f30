"""Which code produced a run."""

import json
import shutil
import subprocess
from importlib.metadata import distributions, version
from pathlib import Path

from medcycle import __version__
from medcycle.harness.snapshot import Source
from medcycle.results.store import CODE, COMMIT


def code_tags(source: Source | None = None) -> dict[str, str]:
    """The commit is medcycle's own, never that of a repository that the user happens to be in."""
    tags = {"medcycle.version": __version__, "medcycle.torch": version("torch")}
    tags[CODE] = (source or Source.running()).code_digest
    root = Path(__file__).resolve().parents[1]
    if (root / ".git").exists():
        if commit := _git(root, "rev-parse", "HEAD"):
            edited = bool(_git(root, "status", "--porcelain"))
            tags |= {COMMIT: commit, "medcycle.uncommitted_changes": str(edited).lower()}
        return tags
    for installed in distributions(name="medcycle", path=[str(root.parent)]):
        origin = json.loads(installed.read_text("direct_url.json") or "{}")  # pip install git+...
        if commit := origin.get("vcs_info", {}).get("commit_id"):
            tags[COMMIT] = commit
    return tags


def _git(root: Path, *arguments: str) -> str:
    if not shutil.which("git"):
        return ""
    done = subprocess.run(["git", "-C", root, *arguments], capture_output=True, text=True)
    return done.stdout.strip() if done.returncode == 0 else ""
