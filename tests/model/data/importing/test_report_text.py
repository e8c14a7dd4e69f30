import pytest
from hypothesis import given
from hypothesis import strategies as st

from medcycle.model.data.importing.cleaning import cleaned_reports
from medcycle.model.data.importing.report_text import report_parts

SEEN, SUM = "The lungs are clear. No effusion.", "Normal chest."


def cleaned(report, section="findings"):
    return cleaned_reports([report_parts(report)], section, ())[0][0]


@pytest.mark.parametrize(
    ("report", "impression"),
    [
        (f"FINDINGS: {SEEN} IMPRESSION: {SUM} Electronically signed by Ann Roe, MD", SUM),
        (f"Impression:\r\n{SUM}\r\n\r\nFindings:\r\n{SEEN}\r\n\r\nDictated by: Roe", SUM),
        (f"RADIOLOGY REPORT\nElm Hospital\nHistory: Mass?\nFINDINGS\n{SEEN}\nOpinion: {SUM}", SUM),
        (f"Clinical details: ?pneumonia\n\n{SEEN}\n\nDr A Roe\nConsultant Radiologist", ""),
        (f"Elm Hospital\nMRN: 12\nHistory: Cough.\n\n{SEEN}\nConclusion: {SUM}", SUM),
        (f"FINDINGS: {SEEN}\nIMPRESSION: {SUM}\nADDENDUM: Seen again.\nFINDINGS: A mass.", SUM),
        (f"ADDENDUM: A mass.\nSigned by: Roe\nFINDINGS: {SEEN}\nIMPRESSION: {SUM}", SUM),
        (f"HISTORY: Cough.\\.br\\FINDINGS:\\.br\\{SEEN}\\.br\\IMPRESSION: {SUM}", SUM),
        (f"<p><b>Findings:</b>&nbsp;{SEEN}</p><p>Impression: {SUM}<br/></p>", SUM),
        (f"FINDINGS: {SEEN}\n-----\n*** END OF REPORT ***", ""),
        (f"FINDINGS: {SEEN} Results were discussed with the ward at 10:30.", ""),
        (f"FINDINGS: {SEEN} Dr. J. Roe was paged.", ""),
        (f"FINDINGS: {SEEN}\n\nAnn Roe", ""),
        (f"{SEEN} Ann Roe, M.D.", ""),
        (f"Clinical Details:\r\nA fall.\r\nPleuritic pain\r\n\r\nXR Chest :\r\n{SEEN}", ""),
        (f"History: Cough\n\nAB20418800 01/02/2023 XR Chest\n\n{SEEN}", ""),
        (f"{SEEN}\n\nAnn Roe, Reporting Radiographer, HCPC RA1\nSacred Heart Hospital", ""),
        (f"{SEEN}\nADDENDUM START by Ann Roe\nA mass.\nADDENDUM END", ""),
        (f"FINDINGS: {SEEN}\nAddendum #1 (3 May)\nA mass.", ""),
        (f"HISTORY: Cough.\nFINDINGS/IMPRESSION:\n{SEEN}", SEEN),
        (f"PROCEDURE - Chest PA. OBSERVATIONS - {SEEN} OPINION - {SUM}", SUM),
        (f"FINDINGS: {SEEN}\n\nI, the attending, have personally reviewed the images.", ""),
        (f"History - Cough\nOBSERVATIONS -\n{SEEN}\nOPINION -\n{SUM}", SUM),
        ("FINDINGS: The lungs are clear.\nLATERAL VIEW: No effusion.", ""),
        (f"FINDINGS: {SEEN}\nIMPRESSION: {SUM}\nCRITICAL FINDINGS: None.\nRESULT: Abnormal.", SUM),
        (f"Description: XR Chest PA\nClinical history: Cough.\n\n{SEEN}", ""),
        (f"FINDINGS: The lungs are clear. Comparison: 2020. No effusion. IMPRESSION: {SUM}", SUM),
        ("The lungs are clear.\nComparison: 2019.\nNo effusion.", ""),
        (f"History: A fall.\nPleuritic pain\nComparison: None.\n\n{SEEN}", ""),
        (
            f"FINDINGS: {SEEN}\nIMPRESSION: {SUM}\nRECOMMENDATION: CT.\nCOMMENT: Typed by voice.",
            SUM,
        ),
        *(
            (f"FINDINGS: {SEEN}\n{line}", "")
            for line in (
                *("Reporting Doctor: Ann Roe", "Author: Ann Roe", "J Roe, Radiologist.", "ANN ROE"),
                *("J. Roe/ab", "DR ROE informed.", "Findings were called to Ann Roe."),
                *("Result given to Nurse Roe.", "Hilary Chang"),
            )
        ),
        (SEEN, ""),
    ],
)
def test_only_what_describes_the_image_is_kept(report, impression):
    assert (cleaned(report).report, cleaned(report, "impression").report) == (SEEN, impression)
    assert bool(cleaned(report).fault) == ("A mass." in report)


@pytest.mark.parametrize(
    "report",
    [
        "Kerley B lines. A Swan-Ganz catheter lies 2.5 cm from the hilum, <5 mm and >2 mm wide.",
        "Normal Chest. Hampton's hump vs. scar. Port-A-Cath. The CT was reviewed by comparison.",
        "Large Hiatal Hernia. Median Sternotomy Wires. Pacemaker In Situ. Mild Emphysema.",
        *("Emphysema.", "Scoliosis. Hiatus hernia.", "Mild Thoracic Scoliosis"),
        "LUNGS: Clear. HEART: Not enlarged. DO NOT USE THE TUBE.",
    ],
)
def test_a_plain_description_stays_whole(report):
    assert cleaned(report) == (report, report, "")


def test_a_lettered_part_is_no_initial():
    report = "An opacity in segment B. This was discussed with the team."
    assert cleaned(report).report == "An opacity in segment B."


@given(
    st.sampled_from(
        ["pneumothorax", "free air", "intussusception", "swallowed battery", "rib fracture"]
    ),
    st.sampled_from(["discussed with Dr. Roe", "Dr Roe was paged", "phoned to Ann Roe at 3 pm"]),
    st.sampled_from(["{0}, {1}.", "{1}, {0}.", "{0} {1}.", "{0} ({1}).", "{1} about the {0}."]),
    st.sampled_from([str.upper, lambda text: text[0].upper() + text[1:]]),
)
def test_a_phoned_finding_stays_or_its_report_is_refused(finding, told, form, case):
    result = cleaned(f"FINDINGS: {SEEN} {case(form.format(finding, told))}")
    assert result.fault or (finding in result.report.lower() and "roe" not in result.report.lower())
