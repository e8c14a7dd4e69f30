"""The benchmark's accuracy on labelled sentences."""

import pytest

from benchmarks.labeller import measure_sentences
from medcycle.errors import InputError

HEADER = "id,style,report,observation,right\n"


def test_accuracy_by_style_exact_and_as_positive_or_not(tmp_path, capsys):
    rows = "1,a,Edema.,Edema,1\n2,a,No edema.,Edema,-1\n3,b,Edema.,Fracture,\n4,b,Edema.,Edema,0\n"
    (tmp_path / "s.csv").write_text(HEADER + rows)
    measure_sentences(tmp_path / "s.csv")
    assert capsys.readouterr().out.splitlines()[-3:] == [
        "| a | 2 | 1 (50.0%) | 2 (100.0%) |",
        "| b | 2 | 1 (50.0%) | 1 (50.0%) |",
        "| All | 4 | 2 (50.0%) | 3 (75.0%) |",
    ]


def test_an_unknown_answer_is_refused(tmp_path):
    (tmp_path / "s.csv").write_text(HEADER + "1,a,Edema.,Edema,yes\n")
    with pytest.raises(InputError, match="'right': yes"):
        measure_sentences(tmp_path / "s.csv")
