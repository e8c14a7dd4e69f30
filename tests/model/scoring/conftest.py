import shutil
from collections.abc import Iterator

import numpy as np
import pytest

from medcycle.model.scoring.scorer import Scorer

SENTENCES = (
    "The lungs are clear.",
    "Heart size is normal.",
    "No pleural effusion or pneumothorax.",
    "The bones and the soft tissues are intact.",
    "There is mild cardiomegaly.",
    "There is a small left pleural effusion.",
    "There is atelectasis at the right base.",
    "There is a 1.5 cm nodule in the left lung.",
)


def invented_reports(count: int, seed: int) -> list[str]:
    rng = np.random.default_rng(seed)
    return [" ".join(rng.choice(SENTENCES, rng.integers(1, 5), False)) for _ in range(count)]


@pytest.fixture(scope="session")
def predictions() -> list[str]:
    return invented_reports(40, seed=1)


@pytest.fixture(scope="session")
def references() -> list[str]:
    return invented_reports(40, seed=2)


@pytest.fixture(scope="session")
def training() -> list[str]:
    return invented_reports(25, seed=3)


@pytest.fixture(scope="session")
def scorer() -> Scorer:
    return Scorer(meteor=False)


@pytest.fixture(scope="module")
def java_scorer() -> Iterator[Scorer]:
    """Started as on a German desktop whose Java reads neither UTF-8 nor decimal points."""
    if shutil.which("java") is None:
        pytest.skip("METEOR needs Java")
    with Scorer() as scorer:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("LC_ALL", "de_DE.ISO-8859-1")
            patch.setenv("_JAVA_OPTIONS", "-Duser.language=de -Dfile.encoding=US-ASCII")
            scorer.score(["start"], ["start"])
        yield scorer
