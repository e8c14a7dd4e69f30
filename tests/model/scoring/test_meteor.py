"""All that needs the real jar is here, and shares one Java process."""

import subprocess
import sys
import threading
from pathlib import Path

import psutil
import pytest
from pycocoevalcap.meteor.meteor import Meteor as Wrapper

from medcycle.model.scoring.cleaning import clean_report
from medcycle.model.scoring.controls import CONSTANT_METRICS, score_controls
from medcycle.model.scoring.scorer import Scorer


class BorrowedWrapper(Wrapper):
    """pycocoevalcap's own exchange, in which the jar sums the corpus, without a second start."""

    def __init__(self, scorer: Scorer) -> None:
        self.meteor_p, self.lock = java_of(scorer), threading.Lock()

    def __del__(self) -> None:
        pass


def java_of(scorer: Scorer) -> "subprocess.Popen[bytes]":
    assert scorer._meteor is not None and scorer._meteor._process is not None
    return scorer._meteor._process


def meteor(scorer: Scorer, predictions: list[str], references: list[str]) -> float:
    return scorer.score(predictions, references).metrics["meteor"]


def test_equals_the_jars_corpus_score(
    java_scorer: Scorer, predictions: list[str], references: list[str]
) -> None:
    pairs = [
        *zip(predictions, references, strict=True),
        ("The lungs are clear.", "The lungs are clear."),
        ("Big hearts were enlarging a lot.", "A large heart has enlarged a great deal."),
        ("Lung clears.", "Lungs clear."),
        ("", "No effusion."),
        ("No effusion.", ""),
        ("Épanchement 肺 x-ray <unk>", "épanchement 心 x-ray"),
    ]
    for subset in (pairs, *([pair] for pair in pairs[-6:] if pair[1])):
        written, wanted = map(list, zip(*subset, strict=True))
        expected, _ = BorrowedWrapper(java_scorer).compute_score(
            *({i: [clean_report(t)] for i, t in enumerate(side)} for side in (wanted, written))
        )
        assert meteor(java_scorer, written, wanted) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("gap", ["\n", "\r\n", " ||| ", "\u2028", "\x85", " |||||| "])
def test_separators_shift_nothing(java_scorer: Scorer, gap: str) -> None:
    predictions, references = ["Heart is~big.", "No~edema."], ["The heart~is large.", "Mild edema."]

    def score(filler: str) -> float:
        written, wanted = ([t.replace("~", filler) for t in s] for s in (predictions, references))
        return meteor(java_scorer, written, wanted)

    assert score(gap) == score(" ") > 0


def test_non_ascii_words_are_told_apart(java_scorer: Scorer) -> None:
    assert meteor(java_scorer, ["é 肺"], ["é 肺"]) == pytest.approx(1)
    assert meteor(java_scorer, ["é 肺"], ["ü 心"]) == meteor(java_scorer, ["qq zz"], ["vv ww"])


@pytest.mark.parametrize("text", ["", "|||", "\x00\ud800", "<unk> " * 100, "the " * 100])
def test_garbled_reports_score(java_scorer: Scorer, text: str) -> None:
    assert 0 <= meteor(java_scorer, [text], ["The heart is of normal size and shape."]) < 0.1


def test_controls_include_meteor(
    java_scorer: Scorer, training: list[str], references: list[str]
) -> None:
    process = java_of(java_scorer)
    controls = score_controls(java_scorer, training, references[:20], references[20:])
    assert controls.constant_reports.keys() == set(CONSTANT_METRICS)
    constant = [controls.constant_reports["meteor"]] * 20
    assert controls.constant.metrics["meteor"] == meteor(java_scorer, constant, references[20:])
    assert java_of(java_scorer) is process


def test_java_leaves_when_its_input_closes_as_it_does_when_python_is_killed(
    java_scorer: Scorer,
) -> None:
    """Last of those that use the jar."""
    process = java_of(java_scorer)
    assert process.stdin is not None
    process.stdin.close()
    assert process.wait(timeout=60) == 0


@pytest.fixture
def java(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    """Where a stand-in for Java can be written. The real one is out of reach."""
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("JAVA_HOME", raising=False)
    return tmp_path / "java"


def install(java: Path, script: str) -> None:
    java.write_text(f"#!/bin/sh\n{script}\n")
    java.chmod(0o755)


@pytest.mark.parametrize(
    ("script", "message"),
    [
        (None, "apt install"),
        ("echo 'No room for the heap' >&2; exit 1", "No room for the heap"),
        ("read request; echo 'Error: bad request'; read request", "Error: bad request"),
    ],
)
def test_without_a_working_java_meteor_is_absent(
    java: Path, script: str | None, message: str
) -> None:
    if script:
        install(java, script)
    with Scorer() as scorer:
        for _ in range(2):
            scores = scorer.score(["Edema."], ["Mild edema."])
            assert "meteor" not in scores.metrics
            assert scores.metrics["bleu_1"] > 0
            [warning] = scores.warnings
            assert message in warning and "\n" not in warning


ANSWERING = f"echo '[0.0s][warning] noise'; while read request; do echo {'1.0 ' * 23}; done"


def test_java_starts_only_when_needed_and_ends_after_an_error(java: Path) -> None:
    install(java, ANSWERING)
    before = set(psutil.Process().children())
    with pytest.raises(KeyError), Scorer() as scorer:
        scorer.quick(["a"], ["a"])
        assert set(psutil.Process().children()) <= before
        assert "meteor" in scorer.score(["a"], ["a"]).metrics
        process = java_of(scorer)
        raise KeyError
    assert process.returncode is not None


def test_a_report_that_loops_reaches_the_jar_in_pieces(java: Path) -> None:
    answer = "1.0 " * 23
    install(java, f"while read request; do echo $request >>{java}.log; echo {answer}; done")
    ordinary = " ".join(f"the word{number} ." for number in range(90))
    with Scorer() as scorer:
        scorer.score([ordinary, "effusion " * 2000], [ordinary, "effusions " * 2000])
    first, *pieces = Path(f"{java}.log").read_text().splitlines()
    assert first == f"SCORE ||| {ordinary} ||| {ordinary}"
    assert 0 < max(len(piece.split()) for piece in pieces) < 300


def test_killing_python_closes_javas_input(java: Path) -> None:
    # The stand-in keeps Python's output open, so `run` returns only once it too has left.
    install(java, f"exec 3>/proc/$PPID/fd/1; {ANSWERING}; echo left >&3")
    if not Path("/proc/self/fd").exists():
        pytest.skip("needs /proc")
    code = (
        "import os; from medcycle.model.scoring.scorer import Scorer;"
        "scorer = Scorer(); scorer.score(['a'], ['a']); os.kill(os.getpid(), 9)"
    )
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=Path(__file__).parents[3], capture_output=True, timeout=60
    )
    assert (done.returncode, done.stdout) == (-9, b"left\n")
