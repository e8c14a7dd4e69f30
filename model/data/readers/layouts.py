"""Recognises which data set a folder or file holds, from the names and headers near its top."""

import filecmp
import os
import re
from collections import defaultdict
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from medcycle.errors import InputError, examples
from medcycle.model.data.readers.disk import hidden
from medcycle.model.labels.schema import FINDINGS
from medcycle.tabular import column_key, header_names, is_workbook, read_text

DEPTH = 4  # wget leaves MIMIC-CXR-JPG in physionet.org/files/mimic-cxr-jpg/2.0.0
WIDTH = 60  # a folder with more folders than this holds patients, not data sets
SUBJECT = "p1" + "[0-9]" * 7  # a folder of MIMIC-CXR's
TABLE = r"\.((csv|tsv)(\.gz)?|xlsx)"
# Each layout's roles, and the names of the files that play them.
NAMES = {
    "mimic_cxr": {
        "split": rf"mimic-cxr-.*split{TABLE}",
        "metadata": rf"mimic-cxr-.*metadata{TABLE}",
        "labels": rf"mimic-cxr-.*chexpert{TABLE}",
        "negbio": rf"mimic-cxr-.*negbio{TABLE}",
        "zip": r"mimic-cxr-reports.*\.zip",
        "sectioned": rf"mimic_cxr_sectioned{TABLE}",
        "files": r"p1[0-9]",
        "unused": rf"(cxr-(record|study|provider)-list|mimic-cxr-.*labeled){TABLE}",
    },
    "iu_xray": {
        "reports": rf"indiana_reports{TABLE}",
        "projections": rf"indiana_projections{TABLE}",
        "xml": r"ecgen-radiology",
        "archive": r"nlmcxr_reports\.(tgz|tar\.gz)",
    },
    "chexpert": {
        "plus": rf"df_chexpert_plus.*{TABLE}",
        "plus labels": r"(impression|report|findings)_fixed\.json",
        "relabelled": rf"train_(visual)?chexbert{TABLE}",
    },
    "padchest": {"table": rf"padchest_chest_x_ray_images_labels.*{TABLE}"},
    "nih": {
        "table": rf"(data_entry_2017.*|sample_labels){TABLE}",
        "test list": r"test_list\.txt",
        "unused": rf"bbox_list_2017{TABLE}",
    },
}
# A renamed table is known by a column that only it has. The first match wins.
HEADERS = {
    "chexpert": ("Frontal/Lateral", "AP/PA"),
    "padchest": ("LabelsLocalizationsBySentence", "MethodProjection"),
    "nih": ("Image Index",),
    "own": ("image", "report"),
}
# Known by their content, so a damaged one would be passed over as if it were not there.
BESIDE = {
    "chexpert": (("valid", "valid.csv"), ("valid", "val_labels.csv"), ("test", "test_labels.csv")),
    "iu_xray": (("annotation", "annotation.json"),),
}
# Only its name tells which split one of CheXpert's tables holds.
HELD_OUT = {
    "valid": r"valid|(?!.*train)(.*[^a-z])?(val|valid|validation|dev)([^a-z]|$)",
    "test": r"(?!.*train)(.*[^a-z])?test(ing)?([^a-z]|$)",
}
COMPANIONS = r"valid|(val|test)_labels\.|.*_fixed\.json"  # of a training table that was named
KNOWN = (
    "CheXpert, PadChest, MIMIC-CXR, MIMIC-CXR-JPG, IU X-ray, NIH ChestX-ray14, R2Gen's "
    "annotation.json, or a table with a column 'image' or 'report'"
)


@dataclass(frozen=True)
class Layout:
    """A recognised download: which data set it is, and where its folders and tables lie."""

    kind: str
    folders: tuple[Path, ...]  # under which its images and reports lie
    files: dict[str, list[Path]]  # by role

    def one(self, role: str, *preferred: str) -> Path | None:
        """Returns the file that plays a role, or None. Raises InputError if several differ.

        A file whose name holds one of `preferred` wins over the others, the earlier word first.
        """
        files = self.files.get(role, [])
        named = ([path for path in files if part in path.name.lower()] for part in preferred)
        files = next(filter(None, named), files)
        # A user's table is about the images beside it, so its copy elsewhere is another data set.
        copies = self.kind not in ("own", "r2gen") and all(
            filecmp.cmp(files[0], path, shallow=False) for path in files[1:]
        )
        if len(files) > 1 and not copies:
            raise InputError(f"Several files could be meant: {examples(files)}. Name one of them.")
        return files[0] if files else None

    def required(self, role: str, *preferred: str) -> Path:
        """Returns `one` file of the role by which this layout was recognised, so one is there."""
        path = self.one(role, *preferred)
        assert path is not None
        return path

    def joined(self, other: "Layout") -> "Layout":
        """Returns a layout with the folders and files of both, for a data set that lies in two."""
        roles = {
            role: list(dict.fromkeys(self.files.get(role, []) + other.files.get(role, [])))
            for role in self.files | other.files
        }
        return Layout(self.kind, tuple(dict.fromkeys(self.folders + other.folders)), roles)


def recognise(path: Path) -> Layout:
    """Returns the layout of the data set in a folder, or of the one that a file belongs to.

    A file that is named is preferred to others beside it that could play its role.
    """
    if not path.exists():
        raise InputError(f"{path} is not a folder or a file.")
    if path.is_dir() and path.name != NAMES["iu_xray"]["xml"]:
        return _in_folder(path)
    found = _role(path, named=True)
    if not found:
        raise InputError(f"{path} is in no known layout. Expected: {KNOWN}.")
    kind, role = found
    files = {role: [path]}
    if kind not in ("own", "r2gen"):
        beside = _roles(path.parent, depth=0).get(kind, {})
        if role in ("table", "relabelled", "plus") and kind == "chexpert":
            beside = {
                part: [file for file in paths if re.match(COMPANIONS, file.name.lower())]
                for part, paths in beside.items()
            }
        files = beside | files
    # An archive of reports may lie anywhere, and the folder around it is then not the data set's.
    alone = role in ("zip", "archive", "sectioned", "xml") and len(files) == 1
    return Layout(kind, () if alone else (path.parent,), files)


def _in_folder(folder: Path) -> Layout:
    """Returns the layout of the one data set in a folder. Raises InputError for none or several."""
    found = _roles(folder, DEPTH)
    if len(found) > 1:  # a stray workbook is no second data set
        found = {k: roles for k, roles in found.items() if not _only_workbooks(roles)} or found
    if "r2gen" in found and found.get("mimic_cxr", {}).keys() == {"files"}:
        del found["mimic_cxr"]  # R2Gen's images keep MIMIC-CXR's folders
    if known := {kind: roles for kind, roles in found.items() if kind not in ("own", "r2gen")}:
        found = known
    if not found:
        raise InputError(f"{folder} is in no known layout. Expected: {KNOWN}.")
    if len(found) > 1:
        places = (
            f"{kind} in {next(iter(roles.values()))[0].parent}" for kind, roles in found.items()
        )
        raise InputError(f"{folder} holds several data sets: {examples(places)}. Name one.")
    ((kind, files),) = found.items()
    return Layout(kind, (folder,), files)


def _only_workbooks(roles: dict[str, list[Path]]) -> bool:
    return all(is_workbook(path) for paths in roles.values() for path in paths)


def _roles(folder: Path, depth: int) -> dict[str, dict[str, list[Path]]]:
    """Searches a folder to this depth, and returns its known files by data set and then by role."""
    found: dict[str, dict[str, list[Path]]] = defaultdict(dict)
    unreadable = []
    for top, folders, files in os.walk(folder, followlinks=True):
        folders[:] = sorted(name for name in folders if not hidden(name))
        wanted = (n for n in files if not n.endswith((".png", ".jpg", ".dcm")) and not hidden(n))
        for name in (*folders[:WIDTH], *sorted(islice(wanted, 1000))):
            path = Path(top, name)
            if name.endswith(".gz") and name.removesuffix(".gz") in files:
                continue
            if name.startswith("~$"):  # Excel's lock on an open workbook
                continue
            try:
                role = _role(path)
            except InputError as fault:
                unreadable.append(fault)
                continue
            if role:
                found[role[0]].setdefault(role[1], []).append(path)
                if name in folders:
                    folders.remove(name)
        if len(folders) > WIDTH or len(Path(top).relative_to(folder).parts) >= depth:
            folders.clear()
    for roles in found.values():  # a workbook beside a CSV file is mostly someone's copy of it
        roles |= {
            role: [path for path in paths if not is_workbook(path)] or paths
            for role, paths in roles.items()
        }
    helpers = ("unused", "test list")  # which make no data set on their own
    found = {kind: roles for kind, roles in found.items() if roles.keys() - {*helpers}}
    for kind in found.keys() & BESIDE.keys():
        for part, name in BESIDE[kind]:
            path = next(iter(found[kind].values()))[0].with_name(name)
            if path.is_file():
                found[kind].setdefault(part, [path])
    if unreadable and not found:
        raise unreadable[0]
    return found


def _role(path: Path, *, named: bool = False) -> tuple[str, str] | None:
    """Returns which data set a file or folder belongs to and its role there, or else None.

    It goes by the name, and then by the header. A file that the user `named` is opened whatever its
    name is.
    """
    name = path.name.lower()
    for kind, roles in NAMES.items():
        for role, pattern in roles.items():
            if re.fullmatch(pattern, name) and (role != "files" or any(path.glob(SUBJECT))):
                return kind, role
    if name.endswith(".json") and (named or "annotation" in name) and path.is_file():
        indiana = re.search(r'"id"\s*:\s*"CXR[0-9]+_', read_text(path, 100_000))
        return ("iu_xray" if indiana else "r2gen"), "annotation"
    if (named or re.search(f"{TABLE}$", name)) and path.is_file():
        header = header_names(path)
        held_out = next((role for role, words in HELD_OUT.items() if re.match(words, name)), None)
        for kind, columns in HEADERS.items():
            has_column = any(column_key(column) in header for column in columns)
            if has_column and (kind == "own" or "image" not in header):
                return kind, held_out if kind == "chexpert" and held_out else "table"
        if held_out and header >= {*map(column_key, ("Path", *FINDINGS))}:
            return "chexpert", held_out  # the test table has no column of views
    return None
