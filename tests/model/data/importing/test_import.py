from pathlib import Path

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from medcycle.model.data.importing.joining import with_splits
from medcycle.model.data.importing.labels import finding_name
from medcycle.model.data.importing.tables import comparable_ids
from tests.invented_export import Export, findings_of, write_table

COUNT = 12


@pytest.fixture
def export(tmp_path):
    return Export(tmp_path / "export").add(range(COUNT))


@pytest.fixture
def imported(cli, export):
    def run(*flags, **options):
        done = cli("data", "import", *export.flags(**options), "--out", "t.csv", *flags)
        assert Path("t.csv").exists() == (done.returncode == 0)
        done.table = None if done.returncode else pl.read_csv("t.csv", infer_schema=False)
        Path("t.csv").unlink(missing_ok=True)
        return done

    return run


def studies(done):
    return {int(study.rpartition(".")[2]) for study in done.table["study"]}


def test_a_row_for_each_image_with_its_findings_and_labels(imported):
    done = imported()
    columns = ["image", "report", "patient", "study", "view", "split", "cardiomegaly"]
    assert done.table.columns == columns
    assert done.table.drop("split").rows() == sorted(
        (f"export/dicom/{n}/{name}", findings_of(n), f"P{n // 2}", f"1.2.3.{n}", view, flag)
        for n, flag in zip(range(COUNT), "100" * 4, strict=True)
        for name, view in (("a", "lateral"), ("b", "frontal"))
    )
    assert done.table.group_by("patient").agg(pl.col("split").n_unique())["split"].max() == 1
    assert "report from 'report text'" in done.stdout and "names them: inpatient" in done.stdout
    assert "inpatient" in imported("--label", "Inpatient").table
    impressions = imported("--section", "impression", labelled=False)
    assert {*impressions.table["report"]} == {"As above."}
    assert studies(impressions) == {n for n in range(COUNT) if n % 3 and n % 4}
    assert imported("--section", "both").table["report"][0] == f"{findings_of(0)} As above."
    assert imported("--drop", "NO PLEURAL").table["report"][2] == "The heart size is normal."


def by_uid(export):
    export.reports[0][0] = export.labels[0][0] = "StudyInstanceUID"
    for n in range(COUNT):
        export.reports[n + 1][0] = export.labels[n + 1][0] = f"1.2.3.{n}"


def titled(export):
    export.reports[0][::2] = "Accession\nNumber", "Radiology report (de-id)"
    export.reports[:0], export.labels[:0] = [["Report"], []], [["Labels, March"], []]
    export.reports.insert(6, [])
    export.labels.append(["Total", 4, 6])


def shuffled_and_repeated(export):
    export.reports[1:], export.labels[1:] = export.reports[:0:-1] * 2, export.labels[:0:-1] * 2


def a_row_a_line(export):
    export.reports = [["ACC_NUM", "LINE", "NARRATIVE"]] + [
        [number, at, line or "NULL"]
        for number, _, text in export.reports[1:]
        for at, line in reversed([*enumerate(text.replace("\n", "\n\n").split("\n"), 8)])
    ]


def sections_in_columns(export):
    export.reports = [["Accession", "Findings", "Impression"]]
    export.reports += [[700 + n, findings_of(n), "As above."] for n in range(COUNT)]


def drafts_and_addenda(export):
    header, *rows = export.reports
    export.reports = [[*header, "Status"], *([*row, "Final"] for row in rows)]
    export.reports.append([700, "P0", "FINDINGS: Large mass.", "Preliminary"])
    export.reports.append([701, "P0", "ADDENDUM: Dr. Roe was informed at 10:30.", "Amended"])
    export.reports[3][-1] = "Corrected"
    export.reports.append([702, "P1", "FINDINGS: Large mass.", "Final"])
    export.reports.append([703, "P1", "FINDINGS: Large mass.", "Final, entered in error"])


def lines_beside_merged_cells(export):
    header, *rows = export.reports
    export.reports = [[*header, "Line"]]
    for number, patient, text in rows:
        for at, line in enumerate(text.split("\n"), 1):
            export.reports.append([*((number, patient) if at == 1 else ("", "")), line, at])
    export.reports.append(["Total: 12"])


def labels_beside_the_report(export):
    export.reports = [[*row, "Cardiomegaly|Effusion"] for row in export.reports]
    export.reports[0][-1] = "Findings"


def a_pseudonym_for_each_study(export):
    for tags in export.images.values():
        tags["PatientID"] = "X" + tags["AccessionNumber"]


def labels_in_words(export):
    export.labels[0][1] = "has_Cardiomegaly (Y/N)"
    for row in export.labels[1:]:
        row[1] = "NY"[row[1]]


def labels_in_a_list(export):
    export.labels = [["Accession No.", "Finding Labels"]] + [
        [row[0], "Cardiomegaly" if row[1] else "No Finding"] for row in export.labels[1:]
    ]


def views_in_descriptions(export):
    for tags in export.images.values():
        names = {"PA": "W Chest pa", "LL": "CHEST_LAT"}
        tags["SeriesDescription"] = names[tags.pop("ViewPosition")]


def views_by_orientation(export):
    for tags in export.images.values():
        tags["PatientOrientation"] = [{"PA": "L", "LL": "A"}[tags.pop("ViewPosition")], "F"]
        tags["SeriesDescription"] = "CHEST PA AND LAT"


def patients_in_the_table_alone(export):
    for tags in export.images.values():
        tags["PatientID"] = "ANONYMOUS"


def other_files(export):
    study = export.images["0/b"]
    export.images["0/form"] = study | {"Modality": "OT"}
    export.images["0/overlay"] = study | {"SOPClassUID": "1.2.840.10008.5.1.4.1.1.7"}
    export.images["0/text"] = study | {"Rows": None}
    export.images["0/belly"] = study | {"BodyPartExamined": "ABDOMEN"}
    export.images["0/knee"] = study | {"StudyDescription": "XR KNEE"}
    export.images["0/raw"] = study | {"PresentationIntentType": "FOR PROCESSING"}
    study["SOPInstanceUID"] = "1.2.4"
    export.images["0/b copy"] = study
    export.images["0/short"] = study | {"Rows": 64, "SOPInstanceUID": "1.2.5"}
    (export.folder / "dicom/README.txt").write_text("Exported.")


HABITS = [
    *(by_uid, titled, shuffled_and_repeated, a_row_a_line, sections_in_columns, drafts_and_addenda),
    *(labels_in_words, labels_in_a_list, views_in_descriptions, views_by_orientation),
    *(patients_in_the_table_alone, other_files, lines_beside_merged_cells),
    *(labels_beside_the_report, a_pseudonym_for_each_study),
]


@pytest.mark.parametrize("habit", HABITS)
def test_other_habits_give_the_same_table(imported, export, habit):
    clean = imported().table
    habit(export)
    done = imported()
    assert done.returncode == 0, done.stderr
    assert done.table.equals(clean)


def test_every_sheet_of_reports_is_read(imported, export):
    clean, (header, *rows) = imported().table, export.reports
    export.reports = [header, *rows[5:]]
    done = imported(Notes=[["Exported for research"]], January=[header, *rows[:5]])
    assert done.table.equals(clean) and "sheet 'Notes'" in done.stdout


def test_flags_name_other_columns(imported, export):
    clean = imported().table
    export.reports[0] = ["Auftrag", "Fall", "Befund"]
    assert "--accession-column" in imported().stderr
    assert "--report-column" in imported("--accession-column", "auftrag").stderr
    flags = ["--accession-column", "auftrag", "--report-column", "Befund"]
    assert imported(*flags).table.equals(clean)
    assert "no column 'Fal'" in imported(*flags, "--patient-column", "Fal").stderr


def test_what_is_in_doubt_is_left_out_and_counted(imported, export):
    export.reports[1][0] = 999
    export.reports.append([701, "P0", "FINDINGS: Large mass."])
    export.reports[3][1] = "P9"
    export.reports[4][2] = "HISTORY: Cough.\nIMPRESSION: Normal."
    export.add([20]).images["20/b"]["AccessionNumber"] = "704"
    del export.images["20/a"]
    export.labels[1:] = export.labels[6:]
    done = imported()
    assert studies(done) == set(range(5, COUNT))
    for line in (
        "reports that match no image: 704, 720, 999",
        "1 studies whose rows of reports differ: 701",
        "1 studies whose report is of another patient: 00000702",
        "1 reports without findings: 703",
        "differ only by zeros or case: 00000704, 704",
    ):
        assert line in done.stdout


def test_two_notes_with_the_same_line_numbers_are_not_mixed(imported, export):
    a_row_a_line(export)
    export.reports.append([700, 8, "ADDENDUM: A nodule."])
    assert "1 reports with two lines of one number: 700" in imported().stdout


def test_a_number_does_not_join_against_the_uids(imported, export):
    uids = ["Study UID", "9.9.9", "", *(f"1.2.3.{n}" for n in range(2, COUNT))]
    export.reports = [[*row, uid] for row, uid in zip(export.reports, uids, strict=True)]
    assert studies(imported(labelled=False)) == set(range(1, COUNT))


def test_patients_who_are_grouped_in_two_ways_need_a_choice(imported, export):
    for n in range(COUNT):
        export.reports[n + 1][1] = f"Q{(n + 1) // 2}"
    assert "group the studies into other patients" in imported().stderr
    assert imported("--patient-column", "mrn").table["patient"].str.starts_with("Q").all()


def test_what_no_label_names_is_not_taught_as_normal(imported, export):
    def unlabelled():
        done = imported()
        return done.table.filter(pl.col("cardiomegaly").is_null())["study"].unique().to_list()

    export.labels = [[*row, int(not row[1])] for row in export.labels]
    export.labels[0][-1], export.labels[2][-1] = "Normal", 0
    assert unlabelled() == ["1.2.3.1"]
    labels_in_a_list(export)
    export.labels[2][1] = "pending"
    assert unlabelled() == ["1.2.3.1"]
    every(export.labels, 1, lambda _: "No consolidation, effusion, or pneumothorax.")
    assert "hold more than findings" in imported().stderr


def test_a_study_without_labels_is_not_taught_as_normal(imported, export):
    del export.labels[1]
    assert imported().table.filter(study="1.2.3.0")["cardiomegaly"].to_list() == [None, None]


def test_without_labels_the_labeller_reads_each_report(imported):
    table = imported(labelled=False).table.filter(view="frontal")
    for study, heart, fluid in table.select("study", "Cardiomegaly", "Pleural Effusion").rows():
        number = int(study.rpartition(".")[2])
        assert (heart == "1", fluid == "1") == (number % 3 == 0, number % 4 == 0)
    assert {*table["Pneumonia"]} == {"0"}  # which the history asks about
    assert table["labelled_by"].str.starts_with("builtin-").all()


def every(rows, column, value):
    for row in rows[1:]:
        row[column] = value(row[column])


@pytest.mark.parametrize(
    ("spoil", "flags", "message"),
    [
        (
            lambda e: every(e.reports, 0, "X{}".format),
            [],
            "like x700, x701, and the images' like 0",
        ),
        (lambda e: every(e.labels, 0, lambda _: "7E+11"), [], "not rounded"),
        (lambda e: every(e.labels, 1, lambda _: "mild"), [], "'mild' in the column 'cardiomegaly'"),
        (lambda e: e.labels[0].__setitem__(1, "Urgent"), [], "Name each with --label"),
        (lambda e: every(e.reports, 2, "{{\\rtf1 {}}}".format), [], "RTF"),
        (lambda e: every(e.reports, 2, lambda _: "IMPRESSION: All clear."), [], "--section both"),
        (lambda e: [tags.update(Modality="CT") for tags in e.images.values()], [], "modality"),
        (lambda e: e.reports.__delitem__(slice(1, None)), [], "has no rows"),
        (lambda e: None, ["--label", "absent"], "no column 'absent'"),
        (lambda e: None, ["--study-uid-column", "absent"], "Unknown column 'absent'"),
        (lambda e: None, ["--split", 0, 0, 0], "three shares"),
        (lambda e: None, ["--out", "export/labels.csv"], "would overwrite"),
        (lambda e: None, ["--out", "t.xlsx"], "must end in .csv"),
        (lambda e: None, ["--images", "nowhere"], "not a folder"),
        (lambda e: None, ["--reports", "nowhere.xlsx"], "Cannot read"),
    ],
)
def test_bad_input_names_its_cause_and_writes_nothing(imported, export, spoil, flags, message):
    spoil(export)
    done = imported(*flags)
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr


def test_patients_that_nothing_tells_apart_are_refused(imported, export):
    patients_in_the_table_alone(export)
    export.reports = [[row[0], row[2]] for row in export.reports]
    assert "--patient-column" in imported().stderr


def test_a_workbook_and_its_csv_copy_give_the_same(imported, export):
    copy = write_table(Path("copy.csv"), export.reports)
    labels = write_table(Path("labels.xlsx"), export.labels)
    assert imported("--reports", copy, "--labels", labels).table.equals(imported().table)


@settings(max_examples=25)
@given(st.sets(st.integers(1, 10**6), min_size=1), st.sets(st.integers(1, 10**6)))
def test_a_patient_keeps_a_split_when_rows_are_added_or_respelt(first, more):
    def splits(names):
        rows = with_splits(
            pl.DataFrame({"patient_key": comparable_ids(pl.Series(names))}), (70, 10, 20)
        )
        return rows["split"].to_list()

    assert splits([f"{n:09}" for n in (*first, *more)])[: len(first)] == splits([*map(str, first)])


def test_the_splits_have_their_shares():
    rows = with_splits(pl.DataFrame({"patient_key": [*map(str, range(5000))]}), (7, 1, 2))
    shares = dict(rows["split"].value_counts(normalize=True).rows())
    assert shares == pytest.approx({"train": 0.7, "val": 0.1, "test": 0.2}, abs=0.02)


@pytest.mark.parametrize(
    ("column", "name"),
    [
        *((x, x) for x in ("effusion", "mass", "hernia", "rib fracture", "pleural thickening")),
        ("PleuralEffusion", "pleural effusion"),
        ("label_pneumothorax", "pneumothorax"),
        ("No Finding", "no finding"),
        ("COVID-19", "covid 19"),
        *((x, x) for x in ("active tb", "ild", "aortic enlargement", "right lower lobe pneumonia")),
        *(
            (x, "")
            for x in ("Inpatient", "Tube voltage", "Body mass index", "Line", "Portable", "")
        ),
        *((x, "") for x in ("History of pneumonia", "Fracture clinic", "No pneumothorax", "Left")),
    ],
)
def test_a_column_names_a_finding_only_with_its_whole_name(column, name):
    assert finding_name(column) == name
