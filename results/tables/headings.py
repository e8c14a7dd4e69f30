"""What columns are called in print, and what each one means."""

from typing import NamedTuple


class Gloss(NamedTuple):
    """A column's printed heading, and the phrase that explains it."""

    heading: str
    meaning: str = ""


METRICS = {
    "bleu_1": Gloss("B-1", "BLEU-1: overlap with the reference in single words"),
    "bleu_2": Gloss("B-2", "BLEU-2: overlap with the reference in runs of 1 to 2 words"),
    "bleu_3": Gloss("B-3", "BLEU-3: overlap with the reference in runs of 1 to 3 words"),
    "bleu_4": Gloss("B-4", "BLEU-4: overlap with the reference in runs of 1 to 4 words"),
    "meteor": Gloss("M", "METEOR: overlap with the reference, allowing for stems and synonyms"),
    "rouge_l": Gloss("R-L", "ROUGE-L: the longest word sequence shared with the reference"),
    "cider": Gloss("CIDEr", "overlap with the reference, in which rare phrases count most"),
    "ce_precision": Gloss("P", "precision of the labelled observations, as a macro average"),
    "ce_recall": Gloss("R", "recall of the labelled observations, as a macro average"),
    "ce_f1": Gloss("F1", "F1 of the labelled observations, as a macro average"),
    "micro_f1_5": Gloss("F1-5", "micro F1 over the five findings of the CheXpert competition"),
    "radgraph_f1": Gloss("RadGraph-F1", "overlap with the reference in entities and relations"),
    "radgraph_f1_radcliq": Gloss("RadGraph-F1 (RadCliQ)", "RadGraph-F1 as RadCliQ computes it"),
    "radcliq": Gloss("RadCliQ", "a blend of scores that predicts errors, so lower is better"),
    "ratescore": Gloss("RaTEScore", "similarity to the reference in medical entities"),
    "green": Gloss("GREEN", "agreement with the reference, as a language model judges it"),
    "findings_f1": Gloss("Findings F1", "micro F1 over the observations, without No Finding"),
    "findings_lift": Gloss(
        "Lift", "Findings F1 minus its mean over all shuffles of the images; 0 if they are ignored"
    ),
    "image_f1": Gloss("Image F1", "Findings F1 of a linear probe on the model's image vector"),
    "text_f1": Gloss("Text F1", "Findings F1 of the decoder, given the reference's own encoding"),
    "auroc": Gloss("AUROC", "area under the ROC curve of its classifier, as a macro average"),
    "side_accuracy": Gloss("Side", "the share of sides that agree, where both reports give one"),
    "side_support": Gloss("Sides", "the number of findings to which both reports give a side"),
    "severity_accuracy": Gloss("Severity", "the share of grades that agree, where both give one"),
    "severity_support": Gloss("Grades", "the number of findings to which both give a grade"),
    "distinct_share": Gloss("Distinct", "the number of different reports, as a share of all"),
    "copied_share": Gloss("Copied", "the share of reports that repeat a training report"),
    "normal_recall": Gloss("Normal R", "the share of normal cases that are reported as normal"),
    "contradiction_share": Gloss(
        "Contradiction", "the share of reports that contradict themselves"
    ),
    "prior_share": Gloss("Prior", "the share of reports that cite an earlier study"),
    "placeholder_share": Gloss("Placeholder", "the share of reports with a placeholder like XXXX"),
    "broken_share": Gloss("Broken", "the share of reports with a broken sentence"),
}
# The metrics that the terminal explains. It has no room for those whose headings everyone knows.
EXPLAINED = (
    "meteor",
    "ce_f1",
    "findings_f1",
    "findings_lift",
    "image_f1",
    "text_f1",
    "distinct_share",
    "copied_share",
    "normal_recall",
    "side_accuracy",
    "severity_accuracy",
)

SETTINGS = {
    "loss.cm": Gloss("γ₁", "the weight of the cross-modal loss"),
    "loss.cyc": Gloss("γ₂", "the weight of the cycle loss"),
    "loss.adv": Gloss("γ₃", "the weight of the adversarial loss"),
    "loss.ae": Gloss("γ₄", "the weight of the auto-encoding loss"),
    "contrast.temperature": Gloss("τ", "the temperature of the contrastive losses"),
    "decoder.local_dropout": Gloss("p", "the dropout of the decoder's local inputs"),
    "bank.size": Gloss("N_B", "the size of the knowledge bank"),
    "graph.nodes": Gloss("N_KG", "the number of nodes in the knowledge graph"),
    "pairs.share": Gloss("Pairs", "the share of image-report pairs that it trained on"),
}
SET_NAMES = {
    "mimic_cxr": "MIMIC-CXR",
    "iu_xray": "IU X-ray",
    "phantom": "Phantom (synthetic)",
    "chexpert": "CheXpert",
    "padchest": "PadChest",
}


def metric_heading(metric: str) -> str:
    """Returns a metric's short heading, such as "B-4" or "val B-4"."""
    bare = metric.removeprefix("val/")
    usual = METRICS[bare].heading if bare in METRICS else bare
    return usual if bare == metric else f"val {usual}"


def metric_meaning(metric: str) -> str:
    """Returns the phrase that explains a metric under a table, or "" if there is none."""
    bare = metric.removeprefix("val/")
    usual = METRICS[bare].meaning if bare in METRICS else ""
    return usual if bare == metric else f"{usual or bare}, on the validation split"


def setting_gloss(name: str) -> Gloss:
    """Returns a setting's heading and explanation. The heading is the papers' symbol, if any."""
    if name in SETTINGS:
        return Gloss(SETTINGS[name].heading, f"{name}, {SETTINGS[name].meaning}")
    return Gloss(name.replace(".", " ").replace("_", " "), f"the setting {name}")


def set_name(key: str) -> str:
    """Returns a data set's printed name, such as "IU X-ray" for iu_xray."""
    return SET_NAMES.get(key, key)
