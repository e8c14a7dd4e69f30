"""A data set small enough that a trial on it takes a moment."""

import csv
import json
from collections import Counter

from PIL import Image

from medcycle.model.data.phantom import describe, draw, phantom_findings
from medcycle.model.data.text.vocabulary import Vocabulary
from medcycle.model.scoring.cleaning import clean_report


def write_rows(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    return path


def write_iu(folder):
    """Phantom studies in IU X-ray's layout: uids 1-40 train, 41-48 val, 49-60 test, 61-64 odd."""
    (folder / "images").mkdir(parents=True)
    reports = [["uid", "MeSH", "Problems", "findings", "impression"]]
    views = [["uid", "filename", "projection"]]
    split = {"train": [], "val": [], "test": []}
    for uid in range(1, 65):
        findings = phantom_findings(f"iu {uid}")
        mesh = ";".join("/".join([f.name.title(), *f.qualifiers]) for f in findings) or "normal"
        text = "" if uid in (61, 62) else describe(findings, str(uid))
        reports.append([uid, "No Indexing" if uid in (62, 63) else mesh, "", text, "Unread."])
        shots = {1001: "Frontal", 2001: "Lateral"} | ({3001: "Frontal"} if uid % 7 == 0 else {})
        for number, view in shots.items():
            name = f"{uid}_IM-{uid:04}-{number}.dcm"
            views.append([uid, f"{name}.png", view])
            if uid != 64:
                Image.fromarray(draw(findings, name)).save(folder / "images" / f"{name}.jpg")
        if uid <= 60:
            part = "train" if uid <= 40 else "val" if uid <= 48 else "test"
            split[part].append({"id": f"CXR{uid}_IM-{uid:04}", "report": text})
    write_rows(folder / "indiana_reports.csv", reports)
    write_rows(folder / "indiana_projections.csv", views)
    (folder / "annotation.json").write_text(json.dumps(split))
    return folder


def vocabulary_of(reports, min_count):
    words = (word for report in reports for word in clean_report(report).split())
    return Vocabulary.from_counts(Counter(words), min_count)
