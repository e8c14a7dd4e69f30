"""Talks to pycocoevalcap's METEOR jar.

pycocoevalcap's own wrapper hangs at exit after any error, depends on the locale, and does not
hand back the per-report counts that intervals need.

The jar takes about 400 MB and is slow to start, so validation during training leaves METEOR out.
"""

import contextlib
import math
import os
import re
import shutil
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from threading import Lock
from typing import IO

import numpy as np
from pycocoevalcap.meteor import meteor as wrapper

from medcycle.model.scoring.corpus import METEOR_COUNTS, Floats

JAR = Path(wrapper.__file__).with_name(wrapper.METEOR_JAR)
NO_JAVA = (
    "METEOR is left out because it needs Java: install one, such as with "
    "`apt install default-jre-headless` or `conda install -c conda-forge openjdk`."
)
_JAVA_FLAGS = (
    "-Xmx2G",
    # The heap grows only as it must, whatever memory the machine has.
    *("-Xms288m", "-Xmn8m", "-XX:MinHeapFreeRatio=5"),
    "-XX:TieredStopAtLevel=1",  # the second compiler takes memory, and saves no time here
    "-XX:+UseSerialGC",  # one thread: trials run beside it
    "-XX:-UsePerfData",  # or a killed Java leaves a file in /tmp
    "-Dfile.encoding=UTF-8",
    "-Duser.language=en",
    "-Duser.country=US",
)
# The jar keeps every way to match a word. A report of 400 words has about 3,000 against itself.
MOST_MATCHES = 20_000
MOST_IN_A_PIECE = 2_000  # of a pair that has more
# Java reads further flags from these, which could undo ours.
_JAVA_VARIABLES = ("JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS")


class MeteorUnavailable(Exception):
    """Java is missing or has failed. The message is one line for the user."""


class Meteor:
    """A Java process that runs the METEOR jar. It starts on first use, and threads may share it.

    Java exits when its input closes, so it also ends when Python is killed without a `close`.
    """

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._errors: IO[bytes] | None = None
        self._failure: str | None = None
        self._known: dict[tuple[str, str], Floats] = {}
        self._turn = Lock()

    def counts(self, predictions: Sequence[str], references: Sequence[str]) -> Floats:
        """Returns METEOR's counts for each pair, as [N, METEOR_COUNTS], to be summed over a corpus.

        Raises MeteorUnavailable if Java is missing or fails.
        """
        pairs = zip(predictions, references, strict=True)
        return np.array([sum(map(self._remembered, _pieces(*pair))) for pair in pairs])

    def close(self) -> None:
        """Stops the Java process, if it is running."""
        process, self._process = self._process, None
        if process is not None:
            # Leaving the block closes the pipes and waits.
            with contextlib.suppress(BrokenPipeError), process:
                process.kill()
        if self._errors is not None:
            self._errors.close()

    def _remembered(self, pair: tuple[str, str]) -> Floats:
        """Returns a pair's counts, asking Java only the first time."""
        with self._turn:
            if pair not in self._known:
                self._known[pair] = self._align(*pair)
            return self._known[pair]

    def _align(self, prediction: str, reference: str) -> Floats:
        """Has Java align one pair, and returns its counts. After one failure, every call fails."""
        if self._failure is not None:
            raise MeteorUnavailable(self._failure)
        try:
            counts = self._ask(f"SCORE ||| {_field(reference)} ||| {_field(prediction)}\n")
        except (OSError, ValueError) as error:
            self._failure = f"METEOR is left out because Java failed: {self._complaint() or error}"
            self.close()
            raise MeteorUnavailable(self._failure) from error
        except BaseException:
            self.close()  # an unread answer would be taken for the next pair's
            raise
        # When it sums a corpus, the jar counts no chunk for a pair that matches whole and in order.
        if counts[20] == 1 and np.array_equal(counts[0:2], counts[21:23]):
            counts[20] = 0
        return counts

    def _ask(self, request: str) -> Floats:
        """Sends one request to the jar, starting it if necessary, and parses its answer."""
        process = self._process or self._start()
        assert process.stdin is not None and process.stdout is not None
        process.stdin.write(request.encode(errors="replace"))
        process.stdin.flush()
        # Java's own warnings, such as "[0.001s][warning][os] ...", share the jar's output.
        answer = next((line for line in process.stdout if not line.startswith(b"[")), b"")
        if len(answer.split()) != METEOR_COUNTS:
            raise ValueError(answer.decode(errors="replace").strip() or "it gave no answer")
        return np.array([float(number) for number in answer.split()])

    def _start(self) -> subprocess.Popen[bytes]:
        """Starts Java from the PATH or JAVA_HOME. Raises MeteorUnavailable if there is none."""
        java = shutil.which("java")
        if java is None and "JAVA_HOME" in os.environ:
            java = shutil.which("java", path=Path(os.environ["JAVA_HOME"], "bin"))
        if java is None:
            raise MeteorUnavailable(NO_JAVA)
        environment = {k: v for k, v in os.environ.items() if k not in _JAVA_VARIABLES}
        # A file, because a full pipe that nobody reads would block Java.
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(
            [java, *_JAVA_FLAGS, "-jar", JAR, "-", "-", "-stdio", "-l", "en", "-norm"],
            env=environment | {"LC_ALL": "C.UTF-8"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
        )
        return self._process

    def _complaint(self) -> str:
        """Returns the first line that Java wrote to its standard error, or ""."""
        if self._errors is None or self._errors.closed:
            return ""
        self._errors.seek(0)
        return self._errors.readline().decode(errors="replace").strip()


def _pieces(prediction: str, reference: str, most: int = MOST_MATCHES) -> Iterator[tuple[str, str]]:
    """Yields the pair in pieces, halved until the jar can align each in little time and memory."""
    sides = [re.findall(r"\w+|\S", text) for text in (prediction, reference)]
    # Each word matches one other word's copies, so Cauchy-Schwarz bounds the number of matches.
    if math.prod(math.hypot(*Counter(words).values()) for words in sides) <= most:
        yield prediction, reference
        return
    starts = [" ".join(words[: len(words) // 2]) for words in sides]
    ends = [" ".join(words[len(words) // 2 :]) for words in sides]
    for written, wanted in (starts, ends):
        yield from _pieces(written, wanted, MOST_IN_A_PIECE)


def _field(text: str) -> str:
    """Returns the text on one line and without `|||`, which separates the fields of a request."""
    return " ".join(text.replace("|||", "").split())
