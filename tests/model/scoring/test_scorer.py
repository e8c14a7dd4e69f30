import math
import re
import subprocess
import sys
import tracemalloc
from pathlib import Path
from typing import Any

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge
from sacrebleu.metrics import BLEU

from medcycle.errors import InputError
from medcycle.model.scoring.cleaning import clean_report
from medcycle.model.scoring.defects import DEFECTS_VERSION
from medcycle.model.scoring.scorecard import scorecard
from medcycle.model.scoring.scorer import Conventions, ReferenceCut, Scorer
from medcycle.model.scoring.statistics import Statistics

WORDS = st.sampled_from(["No", "effusion", "effusion.", "the", "lungs,", "肺", "\n", "T11."])


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(
    pairs=st.lists(
        st.tuples(
            st.just("") | st.lists(WORDS).map(lambda w: " ".join(["Mild", *w])),
            st.lists(WORDS).map(lambda w: " ".join(["A", *w])),
        ),
        min_size=1,
        max_size=5,
    )
)
def test_language_metrics_equal_the_libraries(scorer: Scorer, pairs: list[tuple[str, str]]) -> None:
    predictions, references = map(list, zip(*pairs, strict=True))
    written, wanted = (
        {row: [clean_report(text)] for row, text in enumerate(texts)}
        for texts in (predictions, references)
    )
    sacrebleu = BLEU(lowercase=True)
    expected = {
        **{f"bleu_{n + 1}": b for n, b in enumerate(Bleu().compute_score(wanted, written, 0)[0])},
        "rouge_l": Rouge().compute_score(wanted, written)[0],
        "cider": Cider().compute_score(wanted, written)[0],
        "sacrebleu": sacrebleu.corpus_score(predictions, [references]).score / 100,
    }
    scores = scorer.score(predictions, references)
    assert {name: scores.metrics[name] for name in expected} == pytest.approx(expected, abs=1e-9)
    assert scores.sacrebleu_signature == str(sacrebleu.get_signature())


def test_values_worked_out_by_hand(scorer: Scorer) -> None:
    metrics = scorer.score(["The lungs are clear."], ["The lungs are very clear."]).metrics
    brevity = math.exp(1 - 6 / 5)
    assert metrics["bleu_1"] == pytest.approx(brevity)
    assert metrics["bleu_2"] == pytest.approx(brevity * math.sqrt(3 / 4))
    assert metrics["rouge_l"] == pytest.approx(2.44 * (5 / 6) / (5 / 6 + 1.44))


def test_quick_agrees_with_score(
    scorer: Scorer, predictions: list[str], references: list[str]
) -> None:
    quick, full = scorer.quick(predictions, references), scorer.score(predictions, references)
    assert quick.items() <= full.metrics.items()
    assert {"bleu_4", "ce_f1", "findings_f1", "findings_lift", "distinct_share"} <= quick.keys()
    assert all(re.fullmatch(r"\w+", name, re.ASCII) for name in full.metrics)
    assert full.warnings == []


def test_a_long_reference_is_scored_whole_unless_it_is_cut(scorer: Scorer) -> None:
    words = [f"word{number}x" for number in range(149)]
    prediction, reference = " ".join(words[:59]), " ".join(words) + ". Cardiomegaly."
    whole = scorer.score([prediction], [reference])
    assert whole.metrics["bleu_1"] == pytest.approx(math.exp(1 - 152 / 60))
    cut = Scorer(Conventions(references=ReferenceCut(frozenset(words[1:]), 59)), meteor=False)
    assert cut.scored_references([reference]) == [" ".join(["<unk>", *words[1:59]])]
    scores = cut.score([prediction], [reference])
    assert scores.metrics["bleu_1"] == pytest.approx(58 / 60)
    assert scores.metrics["cardiomegaly_support"] == 1
    assert "|references:full|" in whole.signature
    assert "|references:cut59-words148-" in scores.signature


@pytest.mark.parametrize(
    ("prediction", "reference", "paper", "strict"),
    [
        ("no effusion .", "no effusion .  .", 0.7176, 0.8356),
        ("no  effusion .", "no effusion .", 0.8798, 1),
        ("No effusion.", "No effusion. .", 0.8356, 0.8356),  # R2Gen's tokenizer rejoins raw text
    ],
)
def test_only_the_papers_protocol_lets_rouge_count_a_double_space(
    scorer, prediction, reference, paper, strict
):
    words = frozenset(["no", "effusion", "."])
    cut = Scorer(Conventions(references=ReferenceCut(words, 59)), meteor=False)
    found = [one.score([prediction], [reference]).metrics["rouge_l"] for one in (cut, scorer)]
    assert found == pytest.approx([paper, strict], abs=1e-4)


def test_the_cut_keeps_words_seen_often_enough() -> None:
    cut = ReferenceCut.from_training(["Clear lungs.", "CLEAR"], min_count=2, max_tokens=59)
    assert cut.words == {"clear", "."}


@pytest.mark.parametrize(("policy", "f1"), [("negative", 2 / 3), ("positive", 1.0)])
def test_uncertain_reference_and_positive_prediction(policy: str, f1: float) -> None:
    scores = Scorer(Conventions(uncertain=policy), meteor=False).score(
        ["There is pneumonia.", "Cardiomegaly."], ["Possible pneumonia.", "Cardiomegaly."]
    )
    assert scores.metrics["findings_f1"] == pytest.approx(f1)
    assert f"|uncertain:{policy}|" in scores.signature


def test_one_report_for_every_image_is_called_collapsed(
    scorer: Scorer, references: list[str]
) -> None:
    scores = scorer.score(["Mild cardiomegaly.", "mild cardiomegaly ."] * 20, references)
    assert ["collapsed" in warning for warning in scores.warnings] == [True]
    assert scores.metrics["distinct_share"] == 1 / 40
    assert scores.metrics["findings_lift"] == 0 < scores.metrics["findings_f1"]


def test_copies_of_training_reports_are_counted(scorer: Scorer) -> None:
    predictions, references = ["clear lungs .", "Clear.", "", "Edema."], ["Clear."] * 4
    scores = scorer.score(predictions, references, training_reports=["Clear lungs.", ""])
    assert scores.metrics["copied_share"] == 1 / 4
    assert "copied_share" not in scorer.score(predictions, references).metrics


@pytest.mark.parametrize("text", ["", " \n", "<unk> " * 100, "...", "\x00\ud800", "of of of"])
def test_an_untrained_models_reports_score_about_zero(
    scorer: Scorer, references: list[str], text: str
) -> None:
    metrics = scorer.score([text] * len(references), references).metrics
    assert all(map(math.isfinite, metrics.values()))
    assert metrics["bleu_4"] < 1e-3
    assert metrics["findings_f1"] == 0


@pytest.mark.parametrize("text", ["nan", "N/A", "None", "null", "...", "<s></s>", "No report."])
def test_a_missing_report_scores_as_an_empty_one(scorer, text):
    references = ["The lungs are clear.", "None. Edema.", "Normal."]
    missing, empty = (scorer.score([one, one, "Normal."], references) for one in (text, ""))
    assert (missing.metrics, missing.warnings) == (empty.metrics, empty.warnings)
    assert missing.metrics["normal_recall"] == 1 / 2
    assert missing.metrics["no_finding_predicted"] == 1


def test_a_foreign_prediction_is_not_normal(scorer, tmp_path):
    scores = scorer.score(["Derrame pleural derecho.", "Normal."], ["Clear lungs.", "Normal."])
    assert scores.metrics["normal_recall"] == 1 / 2
    assert "1 of 2 predictions describe no image in English" in scores.warnings[0]
    scores.statistics.save(tmp_path / "kept")
    assert Statistics.load(tmp_path / "kept").metrics() == scores.metrics


@pytest.mark.parametrize("text", ["", "nan", "Edema pulmonar y cardiomegalia."])
def test_a_reference_without_labels_is_left_out_of_the_clinical_metrics(scorer, text):
    predictions, references = ["Edema.", "Normal.", "Fracture."], ["Edema.", "Normal.", "Normal."]
    alone = scorer.score(predictions, references).metrics
    beside = scorer.score([*predictions, "Edema."], [*references, text]).metrics
    for name in ("findings_f1", "findings_lift", "ce_f1", "example_f1_14", "normal_recall"):
        assert beside[name] == pytest.approx(alone[name])


def test_foreign_references_give_language_metrics_only(scorer):
    reports = ["Derrame pleural en el lado derecho.", "Sin hallazgos."]
    card = scorecard(scorer.score(reports, reports))
    assert card["metrics"]["bleu_4"] == pytest.approx(1)
    assert {"findings_f1", "ce_f1", "normal_recall"}.isdisjoint(card["metrics"])


def test_a_long_report_needs_no_table_of_all_word_pairs(scorer):
    tracemalloc.start()
    try:
        found = scorer.statistics(["a b " * 1000], ["b a " * 1000], slow=["rouge_l"])
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert found.metrics()["rouge_l"] == pytest.approx(2000 / 2001)
    assert peak < 16 * 2**20  # the table would take twice as much


def test_the_signature_names_the_cleaning_and_the_defect_rules(scorer):
    assert scorer.signature.startswith("clean:r2gen-2|")
    assert f"|defects:{DEFECTS_VERSION}|" in scorer.signature


def test_an_empty_prediction_earns_nothing_from_an_empty_reference(scorer: Scorer) -> None:
    scores = scorer.score(["", "Edema."], ["", "Edema."])
    assert scores.metrics["rouge_l"] == 0.5
    assert scores.warnings == ["1 of 2 predictions are empty.", "1 of 2 references are empty."]


@pytest.mark.parametrize(
    ("predictions", "references", "groups", "message"),
    [
        (["a"], ["a", "b"], None, "1 predictions for 2 references"),
        (["a"], ["a"], ["x", "y"], "2 groups for 1 references"),
        ([], [], None, "nothing to score"),
        (["a"], [" "], None, "nothing to score"),
        ("ab", "ab", None, "list of strings"),
        ([None], ["a"], None, "list of strings"),
    ],
)
def test_bad_input(
    scorer: Scorer, predictions: Any, references: Any, groups: Any, message: str
) -> None:
    with pytest.raises(InputError, match=message):
        scorer.score(predictions, references, groups=groups)


def test_bad_conventions() -> None:
    with pytest.raises(InputError, match="Did you mean 'positive'"):
        Conventions(uncertain="postive")
    with pytest.raises(InputError, match="cut to 0"):
        ReferenceCut(frozenset(), 0)


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [
        ("cleaning", {"numpy"}),
        ("intervals", {"torch", "pycocoevalcap"}),
        ("controls", {"torch"}),
    ],
)
def test_imports_stay_light(module: str, unwanted: set[str]) -> None:
    code = f"import sys, medcycle.model.scoring.{module}; print(*sys.modules)"
    root = Path(__file__).parents[3]
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=root, text=True)
    assert not unwanted & set(loaded.split())


@pytest.mark.parametrize("report", [". . . .", "<unk> . <unk> ."])
def test_a_decoders_bare_tokens_keep_their_language_scores_and_get_no_label(report):
    scores = Scorer(meteor=False).score([report] * 2, ["No effusion. Lungs clear."] * 2)
    assert scores.metrics["bleu_1"] > 0.2
    assert scores.metrics["normal_recall"] == 0
