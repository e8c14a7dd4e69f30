"""Finds the sheets and columns of an export's tables, by their usual names."""

import re
from collections.abc import Callable, Collection, Mapping
from pathlib import Path

import polars as pl

from medcycle.columns import EMPTY, ROUNDED_ID, plain_ids, same_id
from medcycle.errors import InputError, examples
from medcycle.model.data.importing import ImportLog
from medcycle.model.data.readers import cells
from medcycle.tabular import (
    column_key,
    is_workbook,
    possible_headers,
    read_table,
    read_text,
    sheet_texts,
)

_NUMBER = "(number|num|nbr|nr|no|id)"
# By role: in small letters, without spaces, punctuation or brackets. The earlier are preferred.
USUAL = {
    "accession": (f"(study|exam|order|rad)?(accession|accn|acc){_NUMBER}?", "studyid|examid"),
    "study_uid": ("(dicom)?study(instance)?uid|siuid|studyiuid",),
    "patient": (
        f"(patient|pat|pt)?mrn{_NUMBER}?",
        f"(patient|pat|pt|subject|hosp(ital)?|medicalrecord){_NUMBER}",
        "subject",
    ),
    "findings": ("(report)?findings?(text|section)?",),
    "impression": ("(report)?(impression|conclusion)s?(text|section)?",),
    "report": (
        "(full|final|rad|radiology|radiologist)?(report|result|note)s?(text|txt|body|content)?"
        "|narrative(text)?|text|body|dictation",
    ),
    "addendum": ("(report)?addend(um|a)(text)?",),
    "line": (f"line{_NUMBER}?",),
    "status": ("(report|result)?status",),
}
KEYS = ("study_uid", "accession")
FLAGS = {"accession": "--accession-column", "study_uid": "--study-uid-column"}
KEY_WORDS = {"study_uid": "study UID", "accession": "accession number"}


def read_sheets(
    path: Path,
    named: Mapping[str, str],
    roles: Collection[str],
    wanted: Callable[[pl.DataFrame], str],
    log: ImportLog,
) -> list[pl.DataFrame]:
    """Reads every sheet of a table that has a column of study ids, and passes `wanted`.

    `wanted` returns what a sheet lacks, or "". A column that plays one of the `roles` is renamed
    after it. `named` are the user's choices of columns, by role.
    """
    texts = sheet_texts(path) if is_workbook(path) else {"": read_text(path)}
    tables = []
    faults = []
    for sheet, text in texts.items():
        place = f"{path}, sheet '{sheet}'" if len(texts) > 1 else str(path)
        header = max(
            (names for _, _, names in possible_headers(text)),
            key=lambda names: _header_score(names, named, roles),
        )
        found = _candidates(header, named, roles)
        log.headers.update(header)
        shown = f"Its columns seem to be: {examples(filter(None, header), 12) or 'none'}."
        # A key that was named may be the other table's, while this one has a usual name.
        needed = (named[role] for role in roles if role in named and role not in KEYS)
        if absent := [name for name in needed if column_key(name) not in header]:
            faults.append(f"{place} has no column '{absent[0]}'. {shown}")
            continue
        keys = [found[key][0] for key in KEYS if key in found]
        if not keys:
            faults.append(
                f"{place} has no column of accession numbers or study UIDs. Name it with "
                f"{' or '.join(FLAGS.values())}. {shown}"
            )
            continue
        table = read_table(path, keys, [name for name in header if name], text=text)
        chosen = {role: _fullest(table, role, names) for role, names in found.items()}
        table = table.select(
            *(pl.col(name).alias(role) for role, name in chosen.items()),
            *(table[name] for name in table.columns if name not in {*chosen.values(), *chosen}),
        )
        lacking = "has no rows" if table.is_empty() else wanted(table)
        if lacking:
            faults.append(f"{place} {lacking}. {shown}")
            continue
        listed = (f"{KEY_WORDS.get(role, role)} from '{name}'" for role, name in chosen.items())
        log.taken.append(f"{place}: {len(table):,} rows; {', '.join(listed)}")
        tables.append(_with_keys(table, place))
    if not tables:
        raise InputError("\n".join(faults) or f"{path} is empty.")
    log.left_out += faults
    return tables


def comparable_ids(ids: pl.Series) -> pl.Series:
    """Normalises ids, so that those which a spreadsheet may have made of one another are equal.

    A cell that holds no id becomes null.
    """
    ids = ids.set(ids.str.to_lowercase().is_in(EMPTY), "").str.strip_chars_start("'")
    return pl.select(same_id(pl.lit(plain_ids(ids))).replace("", None)).to_series()


def _candidates(
    header: list[str], named: Mapping[str, str], roles: Collection[str]
) -> dict[str, list[str]]:
    """Returns for each role the columns that may play it: the user's choice, or else by USUAL."""
    chosen = {role: column_key(named[role]) for role in roles if role in named}
    found = {role: [name] for role, name in chosen.items() if name in header}
    free = {
        name: re.sub(r"\(.*\)|[\W_]", "", name) for name in header if name not in chosen.values()
    }
    for role in (role for role in roles if role not in found):
        for pattern in USUAL.get(role, ()):
            if names := [name for name, bare in free.items() if re.fullmatch(pattern, bare)]:
                found.setdefault(role, sorted(names, key=lambda name: "(" in name))
    return found


def _header_score(names: list[str], named: Mapping[str, str], roles: Collection[str]) -> tuple:
    """Ranks a line by how much it looks like the header: by its keys, roles and short cells."""
    found = _candidates(names, named, roles)
    return any(key in found for key in KEYS), len(found), sum(0 < len(x) <= 40 for x in names)


def _fullest(table: pl.DataFrame, role: str, names: list[str]) -> str:
    """Chooses among a role's columns: for reports the one with the most text, and else the first.

    Of `Report` and `Report Text`, one may hold only a number or a link.
    """
    if role != "report":
        return names[0]
    return max(names, key=lambda name: table[name].str.len_bytes().cast(int).sum())


def _with_keys(table: pl.DataFrame, place: str) -> pl.DataFrame:
    """Adds `name` for messages, and makes both KEYS comparable ids, with null for none."""
    given = [key for key in KEYS if key in table]
    for key in given:
        rounded = table[key].filter(table[key].str.contains(ROUNDED_ID))
        cells.refuse(rounded, "whole ids, not rounded ones. Export that column as text", place)
    name = pl.coalesce(*(pl.col(key).replace("", None) for key in given[::-1]), pl.lit("(no id)"))
    table = table.with_columns(name=name)
    absent = pl.lit(None, pl.String)
    return table.with_columns(
        **{k: comparable_ids(table[k]) if k in given else absent for k in KEYS}
    )
