"""What columns are called in print, and what each one means."""

from typing import NamedTuple


class Term(NamedTuple):
    heading: str
    meaning: str


METRICS = {
    **{
        f"bleu_{n}": Term(
            f"B-{n}", f"BLEU-{n}: overlap with the reference in runs of 1 to {n} words"
        )
        for n in range(2, 5)
    },
    "bleu_1": Term("B-1", "BLEU-1: overlap with the reference in single words"),
    "meteor": Term("M", "METEOR: overlap with the reference, allowing for stems and synonyms"),
    "rouge_l": Term("R-L", "ROUGE-L: the longest word sequence shared with the reference"),
    "cider": Term("CIDEr", "overlap with the reference, in which rare phrases count most"),
    "ce_precision": Term("P", "precision of the labelled observations, as a macro average"),
    "ce_recall": Term("R", "recall of the labelled observations, as a macro average"),
    "ce_f1": Term("F1", "F1 of the labelled observations, as a macro average"),
    "micro_f1_5": Term("F1-5", "micro F1 over the five findings of the CheXpert competition"),
    "radgraph_f1": Term("RadGraph-F1", "overlap with the reference in entities and relations"),
    "radgraph_f1_radcliq": Term("RadGraph-F1 (RadCliQ)", "RadGraph-F1 as RadCliQ computes it"),
    "radcliq": Term("RadCliQ", "a blend of scores that predicts errors, so lower is better"),
    "ratescore": Term("RaTEScore", "similarity to the reference in medical entities"),
    "green": Term("GREEN", "agreement with the reference, as a language model judges it"),
    "findings_f1": Term("Findings F1", "micro F1 over the observations, without No Finding"),
    "findings_lift": Term(
        "Lift", "Findings F1 minus its mean over all shuffles of the images; 0 if they are ignored"
    ),
    "distinct_share": Term("Distinct", "the number of different reports, as a share of all"),
    "copied_share": Term("Copied", "the share of reports that repeat a training report"),
    "normal_recall": Term("Normal R", "the share of normal cases that are reported as normal"),
    "contradiction_share": Term("Contradiction", "the share of reports that contradict themselves"),
    "prior_share": Term("Prior", "the share of reports that cite an earlier study"),
    "placeholder_share": Term("Placeholder", "the share of reports with a placeholder like XXXX"),
    "broken_share": Term("Broken", "the share of reports with a broken sentence"),
}
# The metrics that a reader of the field's papers has not met.
OUR_METRICS = ("findings_f1", "findings_lift", "distinct_share", "copied_share", "normal_recall")

SETTINGS = {
    "loss.cm": Term("γ₁", "the weight of the cross-modal loss"),
    "loss.cyc": Term("γ₂", "the weight of the cycle loss"),
    "loss.adv": Term("γ₃", "the weight of the adversarial loss"),
    "loss.ae": Term("γ₄", "the weight of the auto-encoding loss"),
    "contrast.temperature": Term("τ", "the temperature of the contrastive losses"),
    "decoder.local_dropout": Term("p", "the dropout of the decoder's local inputs"),
    "bank.size": Term("N_B", "the size of the knowledge bank"),
    "graph.nodes": Term("N_KG", "the number of nodes in the knowledge graph"),
    "pairs.share": Term("Pairs", "the share of image-report pairs that it trained on"),
}
SET_NAMES = {
    **{"mimic_cxr": "MIMIC-CXR", "iu_xray": "IU X-ray", "phantom": "Phantom (synthetic)"},
    **{"chexpert": "CheXpert", "padchest": "PadChest"},
}


def metric_heading(metric: str) -> str:
    bare = metric.removeprefix("val/")
    usual = METRICS[bare].heading if bare in METRICS else bare
    return usual if bare == metric else f"val {usual}"


def metric_meaning(metric: str) -> str:
    bare = metric.removeprefix("val/")
    usual = METRICS[bare].meaning if bare in METRICS else f"the metric {bare}"
    return usual if bare == metric else f"{usual}, on the validation split"


def setting_heading(name: str) -> str:
    """The papers' symbol, or else the name in words."""
    return SETTINGS[name].heading if name in SETTINGS else name.replace(".", " ").replace("_", " ")


def setting_meaning(name: str) -> str:
    return f"{name}, {SETTINGS[name].meaning}" if name in SETTINGS else f"the setting {name}"


def set_name(key: str) -> str:
    return SET_NAMES.get(key, key)
