"""Learns the editor from the training reports: which sentences to use, and in what order."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import compress
from statistics import fmean

import numpy as np

from medcycle.model.compose.editor import Editor, Normal, Wording, covering, filled, in_order
from medcycle.model.compose.lexicon import content, lexicon, words
from medcycle.model.labels import load_labeller
from medcycle.model.labels.schema import FINDINGS, POSITIVE, UNCERTAIN
from medcycle.model.scoring.cleaning import clean_report
from medcycle.model.scoring.defects import is_broken

MOST_REPORTS = 10_000  # evenly spaced, of a larger set
MOST_NORMALS = 300
SENTENCE_END = re.compile(r"\.+(?:\s+|$)")
ORDERS = 4  # of BLEU


def learn_editor(reports: Sequence[str], templates: Mapping[str, dict[str, list[str]]]) -> Editor:
    """`templates` are by subject and kind. Of the 13 findings, it denies only those among them."""
    counts, places = Counter[str](), defaultdict[str, list[float]](list)
    for report in reports:
        said = [
            " ".join(part.split()) for part in SENTENCE_END.split(report.lower()) if part.strip()
        ]
        counts.update(said)
        for number, sentence in enumerate(said):
            for topic in lexicon().topics_of(words(sentence)):
                places[topic].append((number + 0.5) / len(said))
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
    """What the sentence calls normal. Nothing, if it says anything else."""
    known, said = lexicon(), words(re.sub(r"\b(clear|free) of\b", "clear without", sentence))
    topics = [known.topics[name] for name in known.topics_of(said)]
    plain = known.verbs | known.fillers | known.verdicts | known.neutral
    plain = plain.union(*(topic.organs for topic in topics))
    denied = plain.union(known.negations, known.after_negation, *(t.denied for t in topics))
    start = next((i for i, word in enumerate(said) if word in known.negations), len(said))
    judged = start < len(said) or not known.verdicts.isdisjoint(said)
    if not (judged and plain.issuperset(said[:start]) and denied.issuperset(said[start:])):
        return []
    if "lung" not in said[:start]:  # "no focal lung consolidation" does not call them clear
        said = [word for word in said if word != "lung"]
    return known.topics_of(said)


def rules_out(sentence: str, findings: Collection[str]) -> bool:
    """Whether it calls normal what one of these spoils, as intact bones beside a fracture."""
    topics = (lexicon().topics[name] for name in normal_topics(sentence))
    return any(finding in findings for topic in topics for finding in topic.findings)


def names_a_detail(sentence: str) -> bool:
    """Whether it has a side or a number, or a size or a site other than in what it denies."""
    known, said = lexicon(), words(sentence)
    start = next((i for i, word in enumerate(said) if word in known.negations), len(said))
    details = {word for group in known.details.values() for name in group for word in words(name)}
    details |= {*known.details["site"].values(), *known.adverbs.values(), *known.cut} - {"lung"}
    is_sided = not {"left", "right"}.isdisjoint(said)
    return is_sided or any(map(str.isdigit, said)) or not details.isdisjoint(said[:start])


def _normals(
    counts: Counter[str], positions: Mapping[str, float], recorded: Collection[str]
) -> list[Normal]:
    """The commonest first. A sentence that was written only once may be a slip."""
    topics = lexicon().topics
    texts = [text for text, count in counts.most_common() if count > 1 and normal_topics(text)]
    texts = texts[:MOST_NORMALS]
    alone = [normal_topics(text) for text in texts]
    texts += [topic.say for name, topic in topics.items() if topic.say and [name] not in alone]
    return [
        Normal(text=text, topics=about, position=fmean(positions[topic] for topic in about))
        for text, labels in zip(texts, load_labeller().label(texts), strict=True)
        if labels[0] == POSITIVE and POSITIVE not in labels[1:] and not is_broken(f"{text}.")
        for about in [normal_topics(text)]
        if all(topics[topic].findings[0] in recorded for topic in about)
    ]


def _normal_report(normals: list[Normal], bleu: Callable[[str], float]) -> list[Normal]:
    """Swaps sentences in and out for as long as the report grows more like the training reports."""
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
        if worth(better := max(tried, key=worth, default=best)) <= worth(best):
            return best
        best = better


def _expected_bleu(reports: Sequence[str]) -> Callable[[str], float]:
    """BLEU-4 of one report against them all. A match is added, so that it is never 0."""
    tokens = [clean_report(report).split() for report in reports]
    holding = Counter(gram for report in tokens for gram in _grams(report))
    length = fmean(map(len, tokens))

    def bleu(report: str) -> float:
        said, matches = clean_report(report).split(), [1] * ORDERS
        for gram in _grams(said):
            matches[len(gram[0]) - 1] += holding[gram]
        precisions = (m / len(tokens) / max(len(said) - n, 1) for n, m in enumerate(matches))
        return math.exp(fmean(map(math.log, precisions)) + min(0, 1 - length / max(len(said), 1)))

    return bleu


def _grams(tokens: list[str]) -> list[tuple[tuple[str, ...], int]]:
    """Each n-gram with its number among its equals, which clips matches as BLEU does."""
    counts = Counter(
        tuple(tokens[start : start + n])
        for n in range(1, ORDERS + 1)
        for start in range(len(tokens) - n + 1)
    )
    return [(gram, number) for gram, count in counts.items() for number in range(count)]


def _frame(sentence: str) -> str:
    """With slots in place of its details: "there is {grade} {side} atelectasis"."""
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
    known = lexicon()
    frames = {kind: _frames(subject, templates, real) for kind, templates in kinds.items()}
    if subject in FINDINGS:
        spoils = [name for name, topic in known.topics.items() if subject in topic.findings]
        return Wording(frames=frames, spoils=spoils, position=positions[known.places[subject]])
    said = {word for frame in frames[""] for word in words(frame)}
    spoils = [name for name, topic in known.topics.items() if (topic.signs | topic.denied) & said]
    position = positions[spoils[0]] if spoils else 1
    if not (known.harmless.union(*(topic.signs for topic in known.topics.values())) & said):
        spoils += [name for name, topic in known.topics.items() if topic.organs] + ["opacities"]
    return Wording(frames=frames, spoils=spoils, position=position)


def _frames(
    subject: str, templates: list[str], real: Mapping[frozenset[str], Counter[str]]
) -> list[str]:
    """The reports' frames that say just what a template says, and then the templates. Those
    with a verb come first."""
    counts = Counter[str]()
    for template in templates:
        counts |= real.get(content(template), Counter())
    found = [frame for frame, _ in counts.most_common()]
    frames = list(dict.fromkeys([*found, *templates]))
    labels = load_labeller().label([filled(frame, {}) for frame in frames])[:, 1:]
    wanted = [name == subject for name in FINDINGS]
    exact = (np.isin(labels, (POSITIVE, UNCERTAIN)) == wanted).all(axis=1)
    frames = list(compress(frames, exact)) or templates
    return sorted(frames, key=lambda frame: lexicon().verbs.isdisjoint(words(frame)))
