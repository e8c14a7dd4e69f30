"""Runs parts of the acceptance checks, or lists them: `python -m acceptance [PART ...]`."""

import subprocess
import sys
import time

from acceptance.parts import PARTS, parts_named


def listing() -> str:
    lines = [f"{name:18}{part.about}" for name, part in PARTS.items()]
    usage = "Run one with `make acceptance PART=NAME`. NAME may be `all`, or a prefix: `release`."
    return "\n".join([*lines, "", usage])


def passes(name: str) -> bool:
    """Runs one part in pytest, and returns whether it passed."""
    command = [sys.executable, "-m", "pytest", "acceptance", "--part", name, "--verbose", "-rA"]
    if PARTS[name].workers > 1:
        command += ["--numprocesses", str(PARTS[name].workers), "--dist", "worksteal"]
    return subprocess.run(command).returncode == 0


def main(names: list[str]) -> None:
    if not names:
        print(listing())
        return
    if unknown := [name for name in names if not parts_named(name)]:
        sys.exit(f"There is no part {unknown[0]}. The parts are:\n{listing()}")
    failed = []
    for part in dict.fromkeys(part for name in names for part in parts_named(name)):
        began = time.monotonic()
        if not passes(part):
            failed.append(part)
        print(f"Part {part} took {(time.monotonic() - began) / 60:.1f} minutes.", flush=True)
    if failed:
        sys.exit(f"Failed: {' '.join(failed)}")


if __name__ == "__main__":
    main(sys.argv[1:])
