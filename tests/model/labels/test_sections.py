"""Reports cut into sections, in invented layouts."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from medcycle.model.labels.sections import mimic_sections, sections

quick = settings(max_examples=100, derandomize=True, deadline=None, database=None)


@pytest.mark.parametrize(
    ("report", "expected"),
    [
        ("Clear lungs. Heart: small.", "unheaded=Clear lungs. Heart: small."),
        (
            "EXAM: XR\r\nHISTORY: Cough.\r\nFINDINGS: Clear.\r\nIMPRESSION: Well.\r\n"
            "Electronically signed by: A Quill\r\n\r\nOak Hospital",
            "technique=XR|history=Cough.|findings=Clear.|impression=Well.|"
            "signature=Electronically signed by: A Quill\n\nOak Hospital",
        ),
        (
            "Clinical details: ?mass. Report: Clear. Comment: Well. Reported by Dr Quill",
            "history=?mass.|findings=Clear.|impression=Well.|signature=Reported by Dr Quill",
        ),
        (
            "Clinical History\nCough\n\n**Findings**\nLUNGS: Clear\n\nHeart: Small\nOpinion - Well",
            "history=Cough|findings=LUNGS: Clear\n\nHeart: Small|impression=Well",
        ),
        ("Findings: Clear Impression: Well", "findings=Clear|impression=Well"),
        ("FINDINGS: Clear.\nAnn Quill, M.D.", "findings=Clear.|signature=Ann Quill, M.D."),
        ("Clear.\nDr A. Quill", "unheaded=Clear.|signature=Dr A. Quill"),
        ("IMPRESSION: Well.\nADDENDUM: Phoned.", "impression=Well.|addendum=Phoned."),
        ("Hx: Cough. Query mass. Clear.", "history=Cough. Query mass.|unheaded=Clear."),
        ("Indication: Cough. Fever\nClear.", "history=Cough. Fever|unheaded=Clear."),
        ("COMPARISION: CT\nLungs: Clear", "comparison=CT|unheaded=Lungs: Clear"),
        ("Findings:\nViews: AP. A mass.", "technique=AP.|unheaded=A mass."),
        ("Since the last exam: a mass.", "unheaded=Since the last exam: a mass."),
    ],
)
def test_sections(report, expected):
    assert "|".join(map("=".join, sections(report))) == expected


@quick
@given(st.lists(st.sampled_from(["FINDINGS", "Hx", "Dr", "Signed by", "x", *": .\n\r-_"])))
def test_sections_are_parts_of_the_report_in_order(parts):
    rest = "\n".join("".join(parts).splitlines())
    for section in sections("".join(parts)):
        _, found, rest = rest.partition(section.text)
        assert found


@pytest.mark.parametrize(
    ("report", "expected"),
    [
        (" FINDINGS:  Clear\n lungs.\n \n IMPRESSION:  Well.\n", ("Clear lungs.", "Well.", "")),
        (" FINDINGS:\r\n \r\n IMPRESSON: Well.\r\n NOTIFICATION: ___", ("", "Well.", "")),
        (" FINDINGS AND IMPRESSION: Clear.", ("", "Clear.", "")),
        (" PA AND LATERAL VIEWS OF THE CHEST: Clear.\n CONCLUSION: Well.", ("Clear.", "Well.", "")),
        (" FINIDNGS: At 10:30 clear. NOTE: none.", ("At 10:30 clear. NOTE: none.", "", "")),
        (" REASON FOR CHEST EXAM: Pain.\n \n Clear.\n \n Well.", ("", "", "Clear. Well.")),
        ("    FINAL REPORT\n Chest radiograph\n \n Clear.", ("", "", "Clear.")),
        (f" IMPRESSION: Late.\n {'_' * 78}\n    FINAL REPORT\n FINDINGS: A.", ("A.", "Late.", "")),
        (" FINDINGS: Old.\n FINDINGS: New.\n FINDINGS:\n", ("New.", "", "")),
        (" COMPARISON: None.\n", ("", "", "")),
        (" FINDINGS:\n PLEURA: Dry.\n \n IMPRESSION: Well.", ("PLEURA: Dry.", "Well.", "")),
        (" FINDINGS: Dry.\n Heart: Small.\n BONES: Whole.", ("Dry. Heart: Small.", "", "")),
        (" UPRIGHT CHEST EXAMINATION: Clear.", ("Clear.", "", "")),
        (" FRONTAL AND DECUBITUS FILMS: Clear.", ("Clear.", "", "")),
        (" BONE WINDOWS: Whole.\n COMMENT: Phoned.", ("Whole.", "", "")),
        (" TWO OBLIQUE VIEWS: Whole.\n IMPRESSION: Well.", ("", "Well.", "")),
    ],
)
def test_mimic_sections(report, expected):
    assert mimic_sections(report) == expected


@quick
@given(st.lists(st.text("ab._", min_size=1, max_size=5), min_size=1), st.sampled_from([" ", "\n "]))
def test_findings_survive_any_wrapping(words, gap):
    report = f" HISTORY: x\n \n FINDINGS:{gap}{gap.join(words)}\n \n IMPRESSION: y"
    assert mimic_sections(report).findings == " ".join(words)
