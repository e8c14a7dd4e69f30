"""However an import cleans a report, its findings stay, or its study is left out and counted."""

from pathlib import Path

import polars as pl
import pytest

from tests.invented_export import Export

CLEAR = "The lungs are clear."
NORMAL = f"FINDINGS: {CLEAR}\nIMPRESSION: Normal."
AIR = "FINDINGS: Large left pneumothorax.\nIMPRESSION: Pneumothorax."


@pytest.fixture
def first_study(cli):
    """Imports the given rows as study 700, beside two plain ones. Gives its row, if it has one."""

    def run(*rows, flags=(), header=("Report Text",), labels=None):
        export = Export(Path("export")).add(range(3))
        export.reports = [["Accession", *header], *([700, *row] for row in rows)]
        export.reports += [[n, NORMAL, *[""] * (len(header) - 1)] for n in (701, 702)]
        export.labels = labels or export.labels
        done = cli("data", "import", *export.flags(bool(labels)), "--out", "t.csv", *flags)
        assert done.returncode == 0, done.stderr
        run.said = " ".join((done.stdout + done.stderr).split())
        table = pl.read_csv("t.csv", infer_schema=False).filter(study="1.2.3.0")
        return table.row(0, named=True) if len(table) else None

    return run


@pytest.mark.parametrize(
    ("written", "kept"),
    [
        ("Tension pneumothorax, discussed with Dr. Roe at 9:15.", "Tension pneumothorax."),
        ("Left rib fracture; the referring team was notified.", "Left rib fracture."),
        ("Large effusion, right, 5 cm (Dr Roe informed).", "Large effusion, right, 5 cm."),
        ("Large effusion, discussed with Cardiology.", "Large effusion."),
        ("TENSION PNEUMOTHORAX, DR. ROE PAGED.", "TENSION PNEUMOTHORAX."),
        ("Large effusion. The effusion was discussed with Ann Roe.", "Large effusion."),
        (
            "An effusion communicated with the bronchus.",
            "An effusion communicated with the bronchus.",
        ),
    ],
)
def test_a_finding_stays_without_the_name(first_study, written, kept):
    row = first_study([f"FINDINGS: The heart size is normal. {written}"])
    assert (row["report"], row["No Finding"]) == (f"The heart size is normal. {kept}", "0")


@pytest.mark.parametrize(
    ("text", "flags", "reason"),
    [
        *(
            (f"FINDINGS: {CLEAR} {sentence}", [], "would lose a finding")
            for sentence in (
                "Dr. Roe was told of the pneumothorax.",
                "A swallowed battery was discussed with Dr. Roe.",
                "Intussusception, Dr. Roe paged.",
                "Dr. Roe notified of Aortic Dissection.",
                "Gastric Volvulus discussed with Dr. Roe.",
                "The effusion, as discussed with Dr. Roe, has resolved.",
                "A small pneumothorax was verified by Dr. Roe.",
            )
        ),
        (f"FINDINGS: {CLEAR} See CT for the rib fracture.", ["--drop", "see ct"], "would lose"),
        ("FINDINGS: Edema. See CT for the hiatal hernia.", ["--drop", "see ct"], "would lose"),
        *(
            (text, [], "with an addendum")
            for text in (
                f"{NORMAL}\nADDENDUM: On review there is a small pneumothorax.",
                f"{AIR}\nADDENDUM: There is no pneumothorax.",
                f"{AIR}\nAddendum #1 (3 May)\nFor left, read right.",
                f"{AIR} Addendum to report: This is a skin fold.",
                f"{AIR}\nSigned by: Roe\nCORRECTION: This is a skin fold.",
                f"ADDENDUM: A mass.\nSigned by: Roe\n{NORMAL}",
                f"{NORMAL}\nADDENDUM START by Ann Roe\nA mass.\nADDENDUM END",
                f"{NORMAL}\nADDENDUM: As before.\nFINDINGS: A mass.",
            )
        ),
        *(
            (text, [], "only outside")
            for text in (
                f"HISTORY: A fall.\nCRITICAL ALERT: Tension pneumothorax.\n{NORMAL}",
                f"FINDINGS: {CLEAR} Comparison: A new pneumothorax since 2020.",
                f"FINDINGS: {CLEAR} Reviewed by Dr Roe. Large left pneumothorax.",
                f"{NORMAL}\nNOTIFICATION: The tension pneumothorax was phoned through.",
                f"FINDINGS: {CLEAR}\nRECOMMENDATION: None.\nThere is a large effusion.",
            )
        ),
        ("FINDINGS: Two views of the chest.\nIMPRESSION: Edema.", [], "--section both"),
        ("FINDINGS: Edema.\nIMPRESSION: As above.", ["--section", "impression"], "--section both"),
        ("FINDINGS: Derrame pleural izquierdo.", [], "not in English"),
        ("FINDINGS: Report pending.", [], "without findings"),
    ],
)
def test_a_study_whose_findings_would_change_is_left_out(first_study, text, flags, reason):
    assert first_study([text], flags=flags) is None
    assert reason in first_study.said


@pytest.mark.parametrize(
    ("text", "flags", "kept"),
    [
        (f"{NORMAL}\nADDENDUM: These results were phoned to Dr. Roe on 3 May.", [], CLEAR),
        (f"HISTORY: Known edema.\n{NORMAL}\nRECOMMENDATION: CT to exclude a mass.", [], CLEAR),
        (
            f"{NORMAL}\nSigned by: Roe\nOur leaflet covers lung nodules.",
            ["--drop", "leaflet"],
            CLEAR,
        ),
        ("CXR shows an effusion:\nNo edema.", [], "CXR shows an effusion: No edema."),
        ("FINDINGS: An opacity.\nIMPRESSION: Pneumonia.", [], "An opacity."),
        ("FINDINGS: Old scar.\nIMPRESSION: Nil acute.", ["--section", "impression"], "Nil acute."),
    ],
)
def test_what_changes_no_finding_costs_no_study(first_study, text, flags, kept):
    assert first_study([text], flags=flags)["report"] == kept


@pytest.mark.parametrize(
    "status", ["Unedited draft", "Not corrected", "Not final", "Unsigned", "P", "Cancelled by ward"]
)
def test_a_draft_never_replaces_the_final_report(first_study, status):
    header = ["Report Text", "Status"]
    assert first_study([AIR, status], [NORMAL, "Final"], header=header)["report"] == CLEAR


@pytest.mark.parametrize(
    ("rows", "said"),
    [
        ([(NORMAL, "Final"), (AIR, "Addendum")], "1 reports with an addendum"),
        ([(NORMAL, "Final"), ("ADDENDUM: A small nodule.", "")], "1 reports with an addendum"),
        ([(NORMAL, "Final"), (AIR, "Rectified")], "Unknown statuses: 'Rectified'"),
        ([(NORMAL, "Final"), ("The heart is enlarged.", "Amended")], "rows of reports differ"),
        ([(NORMAL, "Preliminary"), ("IMPRESSION: Edema.", "Final")], "without findings"),
        ([(NORMAL, "Final"), ("IMPRESSION: Edema.", "Corrected")], "without findings"),
        ([(NORMAL, "Final"), ("IMPRESSION: Edema.", "")], "in the other section"),
        ([(NORMAL, "Final"), (AIR * 400, "Corrected")], "of over 20,000 letters"),
        ([(NORMAL, "Draft")], "1 drafts: 700"),
    ],
)
def test_a_superseded_report_is_never_used(first_study, rows, said):
    assert first_study(*rows, header=["Report Text", "Status"]) is None
    assert said in first_study.said


@pytest.mark.parametrize(
    ("header", "row"),
    [
        (["Report Text", "Addendum"], [NORMAL, "A small nodule."]),
        (["Report Text", "Findings"], [f"{NORMAL}\nADDENDUM: A small nodule.", CLEAR]),
    ],
)
def test_an_addendum_in_another_column_takes_the_labels_out_too(first_study, header, row):
    labels = [["Accession", "Nodule"], [700, 0], [701, 0], [702, 1]]
    flags = ["--split", 1, 0, 0]
    assert first_study(row, header=header, labels=labels, flags=flags) is None


@pytest.mark.parametrize("cell", ["?", "n/a", "NaN", "NULL", "unknown", ""])
def test_an_unknown_label_is_not_absent(first_study, data_set, cell):
    labels = [["Accession", "Edema", "Mass"], [700, cell, 1], [701, 0, 0], [702, 1, 0]]
    row = first_study([NORMAL], labels=labels)
    assert (row["edema"], row["mass"]) == ("?", "1")
    read = data_set(Path("t.csv")).table.filter(view="frontal")["labels"]
    assert read.to_list() == [None, "", "edema"]


@pytest.mark.parametrize(("encoding", "separator"), [("cp1252", ","), ("utf-16", "\t")])
def test_reports_may_be_saved_as_excel_saves_them(first_study, encoding, separator):
    report = "A 5 \u00d7 4 mm nodule \u2013 the patient\u2019s second."
    Path("r.txt").write_text(f"Accession{separator}Report\r\n700{separator}{report}\r\n", encoding)
    assert first_study([NORMAL], flags=["--reports", "r.txt"])["report"] == report
