"""Learns the editor from the training reports: which sentences to use, and in what order."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import compress
from statistics import fmean

import numpy as np

from medcycle.model.compose.editor import (
    Editor,
    Normal,
    Wording,
    content,
    covering,
    fill_frame,
    in_order,
    lexicon,
    words,
)
from medcycle.model.decoding.search import ORDERS, numbered_ngrams
from medcycle.model.labels import load_labeller
from medcycle.model.labels.schema import FINDINGS, POSITIVE, UNCERTAIN
from medcycle.model.scoring.cleaning import clean_report
from medcycle.model.scoring.defects import is_broken

MOST_REPORTS = 10_000  # evenly spaced, of a larger set
MOST_NORMALS = 300
SENTENCE_END = re.compile(r"\.+(?:\s+|$)")


def learn_editor(reports: Sequence[str], templates: Mapping[str, dict[str, list[str]]]) -> Editor:
    """Learns an editor's sentences and their order from the training reports.

    `templates` holds the default frames, by subject and kind. The editor denies only those of the
    13 findings that are among these subjects.
    """
    counts = Counter[str]()
    places = defaultdict[str, list[float]](list)
    for report in reports:
        parts = SENTENCE_END.split(report.lower())
        sentences = [" ".join(part.split()) for part in parts if part.strip()]
        counts.update(sentences)
        for number, sentence in enumerate(sentences):
            for topic in lexicon().topics_of(words(sentence)):
                places[topic].append((number + 0.5) / len(sentences))
    positions = {
        topic: fmean(places[topic] or [number / len(lexicon().topics)])
        for number, topic in enumerate(lexicon().topics)
    }
    normals = _normals(counts, positions, templates)
    chosen = _normal_report(normals, _expected_bleu(reports))
    frames = Counter[str]()
    for sentence, count in counts.items():
        frames[_frame(sentence)] += count
    by_content = defaultdict[frozenset[str], Counter[str]](Counter)
    for frame, count in frames.items():
        if count > 1:  # what was written only once may be a slip
            by_content[content(frame)][frame] = count
    return Editor(
        normals=[*chosen, *(normal for normal in normals if normal not in chosen)],
        topics=sorted({topic for normal in chosen for topic in normal.topics}),
        wordings={
            subject: _wording(subject, kinds, by_content, positions)
            for subject, kinds in templates.items()
        },
    )


def normal_topics(sentence: str) -> list[str]:
    """Returns the topics that a sentence calls normal, or none if it also says anything else."""
    known = lexicon()
    tokens = words(re.sub(r"\b(clear|free) of\b", "clear without", sentence))
    topics = [known.topics[name] for name in known.topics_of(tokens)]
    plain = known.verbs | known.fillers | known.verdicts | known.neutral
    plain = plain.union(*(topic.organs for topic in topics))
    denied = plain.union(known.negations, known.after_negation, *(t.denied for t in topics))
    start = _first_negation(tokens)
    judged = start < len(tokens) or not known.verdicts.isdisjoint(tokens)
    if not (judged and plain.issuperset(tokens[:start]) and denied.issuperset(tokens[start:])):
        return []
    if "lung" not in tokens[:start]:  # "no focal lung consolidation" does not call them clear
        tokens = [word for word in tokens if word != "lung"]
    return known.topics_of(tokens)


def rules_out(sentence: str, findings: Collection[str]) -> bool:
    """Tells whether a sentence calls normal a topic that one of these findings spoils.

    For example, intact bones rule out a fracture.
    """
    topics = (lexicon().topics[name] for name in normal_topics(sentence))
    return any(finding in findings for topic in topics for finding in topic.findings)


def names_a_detail(sentence: str) -> bool:
    """Tells whether a sentence names a side or a number, or a size or site before any negation."""
    known = lexicon()
    tokens = words(sentence)
    start = _first_negation(tokens)
    details = {word for group in known.details.values() for name in group for word in words(name)}
    details |= {*known.details["site"].values(), *known.adverbs.values(), *known.cut} - {"lung"}
    is_sided = not {"left", "right"}.isdisjoint(tokens)
    return is_sided or any(map(str.isdigit, tokens)) or not details.isdisjoint(tokens[:start])


def _first_negation(tokens: list[str]) -> int:
    """Returns the index of the first negation, or the number of words if there is none."""
    return next((i for i, word in enumerate(tokens) if word in lexicon().negations), len(tokens))


def _normals(
    counts: Counter[str], positions: Mapping[str, float], recorded: Collection[str]
) -> list[Normal]:
    """Collects the reports' normal sentences, the commonest first.

    It leaves out one that was written only once, which may be a slip, and one that denies a finding
    which the labels do not record.
    """
    topics = lexicon().topics
    texts = [text for text, count in counts.most_common() if count > 1 and normal_topics(text)]
    texts = texts[:MOST_NORMALS]
    alone = [normal_topics(text) for text in texts]
    texts += [topic.say for name, topic in topics.items() if topic.say and [name] not in alone]
    normals = []
    for text, labels in zip(texts, load_labeller().label(texts), strict=True):
        about = normal_topics(text)
        is_normal = labels[0] == POSITIVE and POSITIVE not in labels[1:]
        is_recorded = all(topics[topic].findings[0] in recorded for topic in about)
        if is_normal and is_recorded and not is_broken(f"{text}."):
            position = fmean(positions[topic] for topic in about)
            normals.append(Normal(text=text, topics=about, position=position))
    return normals


def _normal_report(normals: list[Normal], bleu: Callable[[str], float]) -> list[Normal]:
    """Chooses the normal report's sentences, swapping them in and out while its BLEU rises."""
    needed = [name for name, topic in lexicon().topics.items() if topic.say]

    def completed(start: list[Normal]) -> list[Normal]:
        kept = covering(start, lexicon().topics, set())
        return kept + covering(normals, needed, {topic for one in kept for topic in one.topics})

    def worth(chosen: list[Normal]) -> float:
        return bleu(in_order((one.position, one.text) for one in chosen))

    best = completed([])
    while True:
        tried = [completed([normal, *best]) for normal in normals]
        tried += [completed([one for one in best if one != gone]) for gone in best]
        better = max(tried, key=worth, default=best)
        if worth(better) <= worth(best):
            return best
        best = better


def _expected_bleu(reports: Sequence[str]) -> Callable[[str], float]:
    """Returns a function that scores one report's BLEU-4 against all of these reports.

    One match is added to each order, so that the score is never 0.
    """
    references = [clean_report(report).split() for report in reports]
    holding = Counter(gram for report in references for gram in numbered_ngrams(report))
    length = fmean(map(len, references))

    def bleu(report: str) -> float:
        tokens = clean_report(report).split()
        matches = [1] * ORDERS
        for gram in numbered_ngrams(tokens):
            matches[len(gram[0]) - 1] += holding[gram]
        precisions = (m / len(references) / max(len(tokens) - n, 1) for n, m in enumerate(matches))
        return math.exp(fmean(map(math.log, precisions)) + min(0, 1 - length / max(len(tokens), 1)))

    return bleu


def _frame(sentence: str) -> str:
    """Replaces a sentence's details with slots, as in "there is {grade} {side} atelectasis"."""
    known = lexicon()
    details = known.cut.union(*(group.values() for group in known.details.values()), {"basal"})
    run = rf"^((?:there is |there are )?(?:an? )?)(?:(?:{'|'.join(sorted(details))})[ ,-]+)+"
    frame = re.sub(run, r"\1{grade} {side} ", re.sub("[{}]", "?", sentence))
    frame = re.sub(rf"\b(?:{'|'.join(known.adverbs.values())})\b", "{gradely}", frame)
    return re.sub(r"\ban\b", "a", frame)


def _wording(
    subject: str,
    kinds: Mapping[str, list[str]],
    real: Mapping[frozenset[str], Counter[str]],
    positions: Mapping[str, float],
) -> Wording:
    """Finds one subject's frames, the topics that it spoils, and its position in a report."""
    known = lexicon()
    frames = {kind: _frames(subject, templates, real) for kind, templates in kinds.items()}
    if subject in FINDINGS:
        spoils = [name for name, topic in known.topics.items() if subject in topic.findings]
        return Wording(frames=frames, spoils=spoils, position=positions[known.places[subject]])
    tokens = {word for frame in frames[""] for word in words(frame)}
    spoils = [name for name, topic in known.topics.items() if (topic.signs | topic.denied) & tokens]
    position = positions[spoils[0]] if spoils else 1
    if not (known.harmless.union(*(topic.signs for topic in known.topics.values())) & tokens):
        spoils += [name for name, topic in known.topics.items() if topic.organs] + ["opacities"]
    return Wording(frames=frames, spoils=spoils, position=position)


def _frames(
    subject: str, templates: list[str], real: Mapping[frozenset[str], Counter[str]]
) -> list[str]:
    """Lists a subject's frames: the reports' that say what a template says, then the templates.

    Frames with a verb come first.
    """
    counts = Counter[str]()
    for template in templates:
        counts |= real.get(content(template), Counter())
    found = [frame for frame, _ in counts.most_common()]
    frames = list(dict.fromkeys([*found, *templates]))
    labels = load_labeller().label([fill_frame(frame, {}) for frame in frames])[:, 1:]
    wanted = [name == subject for name in FINDINGS]
    exact = (np.isin(labels, (POSITIVE, UNCERTAIN)) == wanted).all(axis=1)
    frames = list(compress(frames, exact)) or templates
    return sorted(frames, key=lambda frame: lexicon().verbs.isdisjoint(words(frame)))
