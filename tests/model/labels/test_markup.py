"""Markup, around invented sentences."""

import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from medcycle.model.labels import load_labeller
from medcycle.model.labels.markup import HEADING, plain_text, prose
from medcycle.model.scoring.cleaning import clean_report
from medcycle.model.scoring.scorer import Scorer

SENTENCES = [
    "The heart is not enlarged.",
    "Mild cardiomegaly.",
    "No pneumothorax is seen.",
    "No focal consolidation.",
    "Small left-sided effusion.",
    "There is a nodule of <5 mm & a mass of > 2 cm.",
    "The patient's lungs are clear.",
    "Basal atelectasis is unchanged.",
    "Low lung volumes.",
]


def each(template, gap=" "):
    return lambda said: gap.join(
        template.format(s=s, bare=s[:-1], n=n) for n, s in enumerate(said, start=1)
    )


def whole(template):
    return lambda said: template.replace("REPORT", " ".join(said))


STYLES = {
    "bold": each("**{s}**"),
    "bold before the stop": each("__{bare}__."),
    "italics": each("*{s}*"),
    "underscores": each("_{s}_"),
    "code": each("`{s}`"),
    "dashes": each("- {bare}", "\n"),
    "stars": each("  * {s}", "\r\n"),
    "dots": each("\u2022 {bare}"),
    "dashes on one line": each("- {s}"),
    "numbers": each("{n}. {bare}", "\n"),
    "bold numbers": each("**{n}.** {s}", "\n\n"),
    "numbers on one line": each("{n}) {s}"),
    "quoted": each("> {s}", "\n"),
    "headings": each("### Lungs and Pleura\n{s}", "\n\n"),
    "numbered headings": each("## {n}. **Other Remarks**\n- {bare}", "\n\n---\n"),
    "fields": each("Lungs: {s}", "\n"),
    "bold fields": each("- **Bones/Soft Tissues:** {bare}", "\n"),
    "fields on one line": each("**Lungs**: {s}"),
    "brackets": each("[Everything else: Bones] {s}"),
    "html list": each('<li class="x"><b>{bare}</b></li>', ""),
    "html breaks": each("{s}", "<br/>"),
    "paragraphs": each("<h3>Lungs</h3><p>{s}</p>", "\n"),
    "xml": each("<finding>{s}</finding>", "\n"),
    "escaped breaks": each("{s}", "\\n"),
    "table": lambda said: "| Site | Note |\n|:--|--:|\n" + each("| Lungs | {s} |", "\n")(said),
    "html table": each("<tr>\n<td>Lungs</td>\n<td>{s}</td>\n</tr>", "\n"),
    "section": whole("FINDINGS: REPORT"),
    "title": whole("# Chest X-Ray Report\n\n**Findings**\n\nREPORT"),
    "heading on one line": whole("## Findings REPORT"),
    "impression": lambda said: f"Findings: {said[0]} Impression: {' '.join(said[1:])}",
    "fence": whole("```text\nREPORT\n```"),
    "tokens": whole("<s>REPORT</s><pad><pad>"),
    "chatml": whole("<|im_start|>assistant\nREPORT<|im_end|>"),
    "prompt": whole("<s>[INST] Is there edema? [/INST] REPORT</s>"),
    "turns": whole("<start_of_turn>user\nEdema?<end_of_turn><start_of_turn>model\nREPORT<eos>"),
    "thought": whole("<think>Perhaps a fracture.</think><answer>REPORT</answer>"),
    "json": lambda said: json.dumps({"findings": " ".join(said)}),
    "json list": lambda said: f"```json\n{json.dumps({'report': {'lungs': said}}, indent=2)}\n```",
    "json cut short": whole('{"report": "REPORT'),
    "dict": lambda said: repr({"impression": said}),
    "entities": lambda said: (
        " ".join(said).replace("&", "&amp;").replace("<", "&lt;").replace(" ", "&nbsp;")
    ),
    "typography": lambda said: (
        " ".join(said).replace("'", "\u2019").replace("-", "\u2011").replace(" ", "\u00a0")
    ),
}


@pytest.mark.parametrize("style", STYLES)
def test_markup_moves_no_score(style):
    chance = random.Random(0)
    reports = [chance.sample(SENTENCES, chance.randint(2, 7)) for _ in range(12)]
    plain, marked = [" ".join(said) for said in reports], [*map(STYLES[style], reports)]
    assert [*map(clean_report, marked)] == [*map(clean_report, plain)]

    def scores(predictions, references):
        found = Scorer(meteor=False).score(predictions, references, training_reports=plain[:4])
        return found.metrics, found.statistics.references_digest

    assert scores(marked, plain) == scores(plain, marked) == scores(plain, plain)


@pytest.mark.parametrize(
    "report",
    [
        "Pneumothorax: No\nPleural effusion: Yes",
        "* **Pneumothorax:** No\n* **Pleural effusion:** Yes",
        "### Pneumothorax\nNo\n### Pleural effusion\nYes",
        "Finding | Seen\n--- | ---\nPneumothorax | No\nPleural effusion | Yes",
        "| Pneumothorax | Pleural effusion |\n|:-:|:-:|\n| No | Yes |",
        "| # | Finding | Seen |\n|--|--|--|\n|1|Pneumothorax|\u274c|\n|2|Pleural effusion|\u2705|",
        "| Finding | Seen | |---|---| | Pneumothorax | No | | Pleural effusion | Yes |",
        "<table><tr><th>Finding</th><th>Seen</th></tr><tr><td>Pneumothorax</td><td>No</td></tr>"
        "<tr><td>Pleural effusion</td><td>Yes</td></tr></table>",
        "<pneumothorax>No</pneumothorax><pleural_effusion>Yes</pleural_effusion>",
        '{"pneumothorax": false, "pleural_effusion": true}',
        '{"Pneumothorax": {"present": false}, "Pleural effusion": {"present": true}}',
        '[{"finding": "Pneumothorax", "status": "no"}, '
        '{"finding": "Pleural effusion", "status": "yes"}]',
    ],
)
def test_a_name_stays_with_its_answer(report):
    assert clean_report(report) == "pneumothorax no . pleural effusion yes ."
    assert load_labeller().label([report])[0, 9:11].tolist() == [0, 1]


@pytest.mark.parametrize(
    "report",
    [
        "the <unk> is <UNK> .",
        "A nodule <5 mm and a mass > 2 cm.",
        "> 2 cm above the carina.",
        "Size <normal and density >water.",
        "___ was told on ___ at ___.",
        "Told [**First Name 12**] on [**2101-3-4**].",
        "A 2*3 cm mass.",
        "# left clavicle. Film #2.",
        "[No pneumothorax] [Effusion: none] Heart normal.",
        "Dr. XXXX<XXXX> was told.",
        "Left knee: There is no fracture.",
        "No effusion\nor edema\n\nHeart normal",
    ],
)
def test_what_is_not_markup_stays(report):
    assert plain_text(report) == prose(report) == report


@pytest.mark.parametrize(
    ("report", "cleaned"),
    [
        ("Consolidation: right lower lobe.", "consolidation right lower lobe ."),
        ("- **Fracture:** left 5th rib", "fracture left 5th rib ."),
        (
            "Pleural effusion: loculated. Heart is big.",
            "pleural effusion loculated . heart is big .",
        ),
        ("Effusion: Small left effusion.", "small left effusion ."),
        ("Effusion: Left angle is sharp.", "left angle is sharp ."),
    ],
)
def test_a_finding_keeps_its_name_where_the_value_only_qualifies_it(report, cleaned):
    assert clean_report(report) == cleaned


def test_iu_xrays_stray_marks_are_cleaned_as_r2gen_cleans_them():
    assert clean_report("A scar is<BR>seen.") == "a scar isbrseen ."
    assert clean_report("[&lt;Clear.&gt;]") == "ltcleargt ."


PIECES = [
    *"*_`#|-:[]{}<>\"',.\\ \n1",
    "<b>",
    "</tr>",
    "<tr>",
    "Lungs",
    "no",
    "---",
    '"a":',
    HEADING,
]


@settings(derandomize=True, database=None, deadline=None, max_examples=500)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=2), max_size=30).map("".join))
def test_any_text_is_read(text):
    assert HEADING not in plain_text(text) + prose(text)
