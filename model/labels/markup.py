"""Takes the markup out of a report: markdown, tags, chat tokens, tables, JSON and typography.

`<unk>`, "<5 mm", "> 2 cm" and the marks of anonymisation, `___` and `[** **]`, are not markup.
"""

import html
import json
import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache

from medcycle.model.labels.lines import one_line

# Opens a line that only names what follows it. No report holds this control character.
HEADING = "\x02"
# The start of a value that says yes or no.
VERDICT = (
    r"(?:yes|no|none|nil|true|false|absent|present|negative|positive|possible|uncertain"
    r"|not \w{1,12}|n/a)(?![ \t]\w)\b"
)

_MAY_HAVE_MARKUP = re.compile(r"[*_`#<>\[|{&\\~:\n\r]|[^ -~]|^\s*(?:[-+(]|1[.)])|\. - ")
# The stray marks in a few of IU X-ray's reports. Published scores count them as words.
_IU_XRAY = re.compile(r"[a-z]<BR>[a-z]|\[&lt;|&gt;\]|IMPRESSION: Exam:")

# Names of sections. They say nothing about an image.
_SECTION = (
    r"(?:(?:final|overall|key|radiology|radiological|generated|chest x-ray) )?"
    r"(?:findings? (?:and|&) impression|findings?|impressions?|conclusions?|report|summary"
    r"|observations?|description|interpretation|answer|response|assistant|output|text)"
)
# Names of what a field is about.
_FINDING_WORD = (
    r"(?:cardiomegaly|opacit(?:y|ies)|lesions?|nodules?|mass(?:es)?|o?edema|consolidations?"
    r"|pneumonia|atelectasis|pneumothorax|effusions?|fractures?)"
)
_TOPIC_WORD = (
    r"(?:lungs?|pulmonary|fields?|parenchyma|volumes?|airways?|trachea|breathing|pleurae?|pleural"
    r"|spaces?|costophrenic|angles?|(?:hemi)?diaphragms?|heart|cardiac|cardiovascular|size"
    r"|silhouette|contours?|(?:cardio)?mediastin(?:um|al)|hil(?:a|um|ar)|aorta|vasculature"
    r"|vascularity|vessels|bones?|bony|osseous|(?:musculo)?skeletal|ribs?|structures|soft|tissues?"
    r"|chest wall|upper abdomen|support|devices?|lines?|tubes?|hardware|other|enlarged"
    rf"|{_FINDING_WORD})"
)
_TOPIC = rf"{_TOPIC_WORD}(?:(?:,? (?:and|or|&) |, | ?/ ?|[ _]){_TOPIC_WORD}){{0,4}}"
_NAME = rf"(?i:{_SECTION}|{_TOPIC})"
# A value that means nothing without its field's name: "none", "small, on the left".
_ANSWER_WORD = (
    r"(?:yes|no|y|n|n/a|none|nil|not|absent|present|negative|positive|seen|identified|evident"
    r"|detected|visible|possible|probable|suspected|uncertain|equivocal|indeterminate|normal"
    r"|abnormal|unremarkable|clear|intact|sharp|midline|enlarged|widened|prominent|borderline|top"
    r"|upper|lower|low|stable|unchanged|new|old|resolved|removed|improved|increased|decreased"
    r"|trace|tiny|minimal|small|mild|moderate|large|severe|marked|left|right|bilateral|sided"
    r"|basal|basilar|bibasilar|apical|within|limits|is|are|appears?|and|[cm]m|\d+"
    r"|(?:un)?likely|(?:mild|moderate|severe|marked|slight|gross|bilateral|minimal)ly|probably)"
)
_ANSWER = re.compile(
    rf"(?:{_ANSWER_WORD}\b(?:, |[ -]|\.(?=\d))?){{1,9}}+"
    r"(?:$|[.;(]|(?:in|on|at|to|with|without|above|but)\b|(?<=, )\w+(?: \w+)?(?:\.|$))"
    r"|in (?:place|situ)|\W*$",
    re.IGNORECASE,
)
# How a value begins that says where a finding lies, or what it is like: "right lower lobe".
QUALIFIER = (
    r"(?:(?:left|right|bilateral|(?:bi)?bas(?:al|ilar)|(?:bi)?apical|upper|middle|lower|[rl][uml]l"
    r"|lingular?|perihilar|retrocardiac|trace|tiny|minimal|small|mild|moderate|large|severe|patchy"
    r"|diffuse|(?:multi)?focal|linear|dense|interstitial|alveolar|(?:sub)?segmental|loculated"
    r"|layering|calcified|spiculated|(?:non-?)?displaced|healed|multiple|tension)\b|\d)"
)
VERB = r"\b(?:is|are|was|were|has|have|appears?|shows?|remains?|looks?)\b"
_QUALIFIES = re.compile(rf"{QUALIFIER}(?![^.]*(?:{VERB}|\b{_FINDING_WORD}\b))", re.IGNORECASE)
_OPENING = r"(?:^|(?<=[.!?;] ))"  # of a line or a sentence

_TYPOGRAPHY = str.maketrans(
    {
        **dict.fromkeys("\u2018\u2019\u201a\u2032", "'"),
        **dict.fromkeys("\u201c\u201d\u201e", '"'),
        **dict.fromkeys("\u2010\u2011\u2012\u2013\u2212", "-"),
        **dict.fromkeys("\u2014\u2015", " - "),
        **dict.fromkeys("\u2022\u2023\u25aa\u25cf\u25e6\uf0b7", "\n- "),
        **dict.fromkeys(f"{HEADING}\u00ad\u200b\u200c\u200d\u2060\ufe0f\ufeff", ""),
    }
)
_TICK = re.compile(r"(?<=[:|]) ?(?:(?P<yes>[\u2705\u2713\u2714])|[\u274c\u2717\u2718])(?! ?\w)")
_EMOJI = re.compile(r"[\u26a0\u2705\u2713\u2714\u2757\U0001f300-\U0001faff] ?")

# What a chat model was asked, and what it thought before it answered.
_PROMPT = re.compile(
    r"\A\s*+(?:<s>|<bos>|<\|begin_of_text\|>)?\s*+"
    r"(?:\[INST\]|<[|\w]{1,30}>(?:system|user)\b|<\|(?:system|user)\|>|USER:).*?"
    r"(?:\[/INST\]|(?=<[|\w]{1,30}>(?:assistant|model)\b|<\|assistant\|>|ASSISTANT:))",
    re.DOTALL,
)
_THOUGHT = re.compile(r"\A.*</(?:think|thinking|reasoning)>", re.DOTALL)
_CHAT_TOKEN = re.compile(
    r"(?:<\|(?:im_start|start_header_id)\|>|<start_of_turn>)(?:assistant|model)\b"
    r"|<\|(?!unk\|)[^<>\s]{1,40}\|>|\[(?:/?INST|CLS|SEP|PAD|BOS|EOS)\]"
    r"|<!--[^<>]{0,200}-->|<[?!](?i:xml|doctype)[^<>]{0,200}>|<!\[CDATA\[|\]\]>"
)
_TAG = re.compile(
    r"<(?P<closes>/?)(?!(?i:unk|x{3,})>)(?P<name>[A-Za-z][\w:-]{0,40})"
    r"""(?:\s{1,9}[\w:-]{1,40}=(?:"[^"<>]{0,200}"|'[^'<>]{0,200}'|\w{1,40})){0,9} ?/?>"""
)
_INLINE_TAGS = {"a", "b", "code", "em", "font", "i", "mark", "span", "strong", "sub", "sup", "u"}
_ENTITY = re.compile(r"&#?\w{1,10};")
_EMPHASIS = [
    (re.compile(pattern), kept)
    for pattern, kept in (
        (r"(?m)^([ \t]{0,20})[*+] ", r"\1- "),
        # A name in bold, alone on its line or before a dash, heads the text after it.
        (
            rf"(?m)^(- |\d\. |)\*\*(\d\. |)({_NAME})\*\*(?: {{1,2}}- |(?= {{0,2}}\n+[^*\n]))",
            r"\1\2\3: ",
        ),
        (r"(?<=[.:] )\* ", "\n- "),
        (r"(\[\*\*[^\]\n]{0,80}\*\*\]|(?<=\d)\*(?=\d))|\*+|`+|~~", r"\1"),
        (r"(?<!\w)(_{1,3})(?=[^\W_])([^_\n]{0,2000}[^\s_])\1(?!\w)", r"\2"),
        (r"\[([^\[\]\n]{1,200})\]\((?:https?:|#)[^()\s]{0,500}\)", r"\1"),
        (r"\\(?:textbf|textit|emph|text|boxed)\{([^{}]{0,2000})\}", r"\1"),
    )
]
_FENCE = re.compile(r"```(?:json|markdown|md|text|txt|plaintext|xml|html|ya?ml|python)?\b|```")
_RULE_OR_QUOTE = re.compile(r"^[ \t]{0,20}(?:[-=]{3,}[ \t]*$|(?:> ?)+(?![ =]?\.?\d|[>= ]))", re.M)
# One "#" before a bone or a side is shorthand for a fracture.
_HASHES = re.compile(
    r"(?:^[ \t]{0,3}# (?=[A-Z])(?!(?i:left|right|l|r|of|rib|clavicle)\b)|(?<!\S)#{2,6} )(.*)", re.M
)
_BRACKETED = re.compile(
    rf"(?:{_OPENING}|(?<=^- ))\[(?:[A-Z][a-z ]{{1,30}}: (?!(?i:{_ANSWER_WORD})\b(?! Cardio))"
    rf"([A-Z][A-Za-z /&]{{1,40}})|({_NAME}))\]:?(?=\s{{0,9}}[^\s.])",
    re.MULTILINE,
)
_ITEM = re.compile(r"[ \t]*(?:- |\(?(?P<number>\d{1,2})[.)] )+")
_INLINE_LIST = re.compile(r"(?:^ ?|(?<=: ))\(?1[.)] ")
# R2Gen's cleaning removes the numbers up to "5." within a line, and keeps the later ones.
_INLINE_NUMBER = re.compile(r"\.? (?:(?<!1 )(?<!1\. )[2-5]\.|\(?\d{1,2}\)) (?=[A-Za-z])")
# The answer in a record such as "Finding: Effusion", then "Status: Absent".
_STATUS = re.compile(
    rf":?\n{{1,2}}(?:- )?{HEADING}?(?:status|present|presence|detected|value|result)"
    rf"(?:: |\n(?:- )?)(?={VERDICT})",
    re.IGNORECASE,
)
_FIELD = re.compile(
    rf"(?:{_OPENING}|(?<=^- )|(?<=: ))({_NAME}) ?:(?!\d)|^ *((?i:{_SECTION})) *$", re.MULTILINE
)
_BULLETED_FIELD = re.compile(r"^- (?=[A-Z][A-Za-z ()/,&-]{1,40}:(?!\d))", re.MULTILINE)
_VERDICT_BELOW = re.compile(rf": ?\n(?:- )?(?={VERDICT})", re.IGNORECASE)
_HEADED = re.compile(rf"^{HEADING}([^\n:]*):?", re.MULTILINE)


_KEY = re.compile(r"""(?:^|[{,])[ \t]{0,20}(["'])\w[\w /-]{0,60}\1 ?:""", re.MULTILINE)
_JSON_TOKEN = re.compile(
    r"""(?:"(?P<double>(?:[^"\\]|\\.)*+)"?|'(?P<single>(?:[^'\\]|\\.)*+)'?)(?P<key> ?:)?"""
    r"""|(?P<bare>[^\s"',:{}\[\]][^\n",{}\[\]]*)"""
)
_CONSTANTS = {"true": "yes", "false": "no", "null": "n/a"}
_DASHES = r"(?::-++:?|-++:|-{2,}+)"
_SEPARATOR = re.compile(rf"\|? ?{_DASHES} ?(?:\| ?{_DASHES} ?)*\|?")


def plain_text(report: str) -> str:
    """Returns the report without markup, but with its headings ("Lungs:") and list items ("- ").

    This is the form that the built-in labeller reads.
    """
    if not _MAY_HAVE_MARKUP.search(report):
        return report
    text = _VERDICT_BELOW.sub(": ", _HEADED.sub(r"\1:", _outline(report)))
    return _BULLETED_FIELD.sub("", text)


def prose(report: str, *, sections: bool = False) -> str:
    """Returns only the report's sentences, without markup, headings or list markers.

    A field's name stays where its value needs it, as in "Effusion: none". With `sections`, headers
    such as "Impression:" stay too.
    """
    if not _MAY_HAVE_MARKUP.search(report) or _IU_XRAY.search(report):
        return report
    outline = _FIELD.sub(lambda field: heading(field[1] or field[2]), _outline(report))
    before, *named = _HEADED.split(outline)
    if not named and not re.search(r"^- ", before, re.MULTILINE):
        return before
    parts = [before]
    section = ""
    for name, value in zip(named[::2], named[1::2], strict=True):
        value = re.sub(r"\A(?:\s|- |-$)+", "", value, flags=re.MULTILINE)
        if re.fullmatch(_SECTION, name, re.IGNORECASE):
            is_kept = sections and name != section
            section = name
        else:
            is_kept = bool(value) and _needs_name(name, value.partition("\n")[0].rstrip())
        parts.append(f"- {name}: {value}" if is_kept else f"- {value}")
    lines = [line for line in "\n".join(parts).split("\n") if line.strip("- \t")]
    text = one_line("\n".join(lines)).removeprefix("- ")
    return f"{text}." if len(lines) > 1 and text[-1:].isalnum() else text


def _needs_name(name: str, value: str) -> bool:
    """Returns whether a field's value would lose its meaning without the field's name."""
    is_finding = re.search(rf"{_FINDING_WORD}$", name, re.IGNORECASE)
    return bool(_ANSWER.match(value) or (is_finding and _QUALIFIES.match(value)))


@lru_cache(maxsize=16)  # several steps in turn ask for the same report
def _outline(report: str) -> str:
    """Converts any markup to lines of three kinds: text, list items and headings.

    A list item starts with "- ", and a heading with the character HEADING.
    """
    text = "\n".join(report.replace(HEADING, "").splitlines())
    text = _THOUGHT.sub("", _PROMPT.sub("", text))
    text = _characters(_FENCE.sub("\n", _CHAT_TOKEN.sub(" ", text)))
    text = _without_json(text)
    text = re.sub(r"(?:\\r)?\\n", "\n", text)
    text = re.sub(r"\\(?=[*_#|\[\]()<>.-])", "", text)
    text = _without_tags(text)
    if "&" in text:  # some systems escape their tags
        text = _without_tags(
            _ENTITY.sub(lambda entity: _characters(html.unescape(entity[0])), text)
        )
    for pattern, kept in _EMPHASIS:
        text = pattern.sub(kept, text)
    text = _RULE_OR_QUOTE.sub("", _without_tables(text))
    text = _HASHES.sub(_markdown_heading, text)
    text = _BRACKETED.sub(lambda tag: heading(tag[1] or tag[2]), _bulleted(text))
    text = re.sub(rf"^({HEADING}.*\n)\s+", r"\1", text, flags=re.MULTILINE)
    return _STATUS.sub(": ", text).strip()


def _characters(text: str) -> str:
    """Replaces typographic characters by plain ones, and ticks by yes or no. Removes emoji."""
    if text.isascii():
        return text
    text = _TICK.sub(lambda tick: " yes" if tick["yes"] else " no", text)
    return _EMOJI.sub("", unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY))


def _without_tags(text: str) -> str:
    """Replaces HTML and XML tags by plain text that keeps their layout."""
    if "<" not in text:
        return text
    text = re.sub(r"(?<=>)\s+(?=</?t[dhr]\b)", "", text)  # a table's row goes on one line
    return _TAG.sub(_tag_replacement, text)


def _tag_replacement(tag: re.Match[str]) -> str:
    """Returns the text that replaces one tag: a break, a table's bar, a heading or a space."""
    name = tag["name"].lower()
    closes = bool(tag["closes"])
    before = tag.string[max(tag.start() - 40, 0) : tag.start()]
    if name in _INLINE_TAGS:
        return ""
    if name in ("td", "th"):
        return "|" if closes else " "
    if name == "tr":
        if not closes:
            return "\n|"
        is_header = before.lower().endswith("</th>")
        return "\n|---|" if is_header else ""
    if re.fullmatch("h[1-6]", name):
        return "\n" if closes else "\n## "
    if name in ("br", "li", "p", "div"):
        return "\n" if closes or name == "br" else "\n- "
    opens_sentence = before.rstrip(" ")[-1:] in ("", "\n", ".", ">")
    if opens_sentence and not closes and re.fullmatch(f"{_NAME}|status|present", name):
        return heading(name)
    return " "


def _markdown_heading(line: re.Match[str]) -> str:
    """Converts a Markdown heading to a HEADING line, or to plain text if it is a statement."""
    name = re.sub(r"^\d{1,2}[.)] ", "", line[1].strip("# \t"))
    is_last = not line.string[line.end() : line.end() + 80].strip()
    if is_last or re.search(rf"[.:] ?\S|\.$|^(?!{_TOPIC}$){_ANSWER_WORD}\b", name, re.IGNORECASE):
        name = re.sub(r" #{2,6} ", "\n", name)  # the report was put on one line
        return "\n" + re.sub(
            rf"^({_SECTION}):? (?=(?-i:[A-Z\d]))", r"\1: ", name, flags=re.I | re.M
        )
    return heading(name)


def _bulleted(text: str) -> str:
    """Returns the text with the marker "- " on every list item, numbered ones included."""
    lines = []
    # Wrapping can put "5." first too, as in "rib / 5. No effusion", so numbers must count up.
    expected = {1}
    for line in text.split("\n"):
        if first := _INLINE_LIST.search(line):
            expected.add(2)
            rest = _INLINE_NUMBER.sub(". ", line[first.end() :])
            line = f"{line[: first.start()].strip() or '-'} {rest}"
        item = _ITEM.match(line)
        if item and int(item["number"] or 1) in expected:
            expected.add(int(item["number"] or 0) + 1)
            line = "- " + re.sub(r"(?<=\.) - (?=[A-Za-z])", "\n- ", line[item.end() :].lstrip())
        lines.append(line)
    return "\n".join(lines)


def heading(name: str) -> str:
    """Returns the name as a heading: capitalised, on a line of its own, after HEADING."""
    name = " ".join(name.replace("_", " ").split()).rstrip(":")
    return f"\n{HEADING}{name[:1].upper()}{name[1:]}\n"


def _without_json(text: str) -> str:
    """Rewrites JSON in the text: each key becomes a heading, and each value a list item.

    It also reads Python's dicts, and JSON that a length limit cut short.
    """
    first = _KEY.search(text)
    if not first:
        return text
    start = len(text[: first.start()].rstrip("{[ \t\r\n"))
    end = max(text.rfind("}"), text.rfind("]")) + 1
    if end <= start or '"' in text[end:]:
        end = len(text)
    items = "".join(map(_json_item, _JSON_TOKEN.finditer(text, start, end)))
    return (text[:start] + items + text[end:]).replace("\n\n", "\n")


def _json_item(token: re.Match[str]) -> str:
    """Converts one JSON key to a heading, or one JSON value to a list item."""
    if token["bare"]:
        value = token["bare"].strip()
        return f"\n- {_CONSTANTS.get(value.lower(), value)}\n"
    value = token["double"] or token["single"] or ""
    try:
        value = json.loads(f'"{value}"', strict=False)
    except ValueError:
        value = value.replace("\\n", "\n").replace("\\", "")
    return heading(value) if token["key"] else f"\n- {value}\n"


def _without_tables(text: str) -> str:
    """Rewrites each row of a Markdown table as a heading with its values.

    The heading is the row's first cell. If the row holds only answers, the header names each.
    """
    if re.search(rf"\w ?\| \| ?{_DASHES}", text):  # the rows have been put on one line
        text = text.replace("| |", "|\n|")
    return "\n".join(_rows(text.split("\n")))


def _rows(lines: list[str]) -> Iterator[str]:
    """Yields the lines, with table rows rewritten as fields and separator rows dropped."""
    header: list[str] = []
    for line, following in zip(lines, [*lines[1:], ""], strict=True):
        row = " ".join(line.split())
        if "|" not in row:
            header = []
            yield line
        elif _SEPARATOR.fullmatch(row):
            continue
        elif "|" in following and _SEPARATOR.fullmatch(" ".join(following.split())):
            header = _cells(row)
            if len(header) == 2 and re.match(VERDICT, header[1], re.IGNORECASE):
                yield _field(header[0], header[1])
        elif header or (row.startswith("|") and row.count("|") > 2):
            yield _row(_cells(row), header)
        else:
            yield line


def _row(cells: list[str], header: list[str]) -> str:
    """Rewrites one table row as a heading and its value, or as one field for each column."""
    if len(cells) == len(header) and re.match(VERDICT, cells[0], re.IGNORECASE):
        return "\n".join(map(_field, header, cells))
    if cells[0].rstrip(".").isdigit():  # the row's number
        cells = cells[1:]
    cells = [cell for cell in cells if cell]
    if len(cells) < 2:
        return "".join(f"- {cell}" for cell in cells)
    # In "| Pleura | Effusion | No |", the name is the cell before the verdict.
    verdicts = (i for i in range(1, len(cells)) if re.match(VERDICT, cells[i], re.IGNORECASE))
    at = next(verdicts, 1)
    return _field(" ".join(cells[:at]), ", ".join(cells[at:]))


def _field(name: str, value: str) -> str:
    return f"{heading(name).lstrip()}- {value}"


def _cells(row: str) -> list[str]:
    return [cell.strip() for cell in row.removeprefix("|").removesuffix("|").split("|")]
