"""Turns a selection of rows into the arrays that a method trains on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from medcycle.errors import InputError
from medcycle.model.config.trial import ImageSettings, TrialConfig
from medcycle.model.data.arrays import (
    NOT_ASKED,
    DataColumn,
    Needs,
    PaddedTokens,
    Prepared,
    TrainingImages,
    TrainingPairs,
    TrainingReports,
)
from medcycle.model.data.caching import cached_json, staged, table_digest
from medcycle.model.data.corpus.parts import EvaluationSet, ImageSource
from medcycle.model.data.corpus.selection import Selection, Unreadable
from medcycle.model.data.findings import finding_names, pack, unpack_column
from medcycle.model.data.images.decode import decode
from medcycle.model.data.images.features import backbone_inputs, fill_features
from medcycle.model.data.images.likeness import Likeness
from medcycle.model.data.images.pixel_cache import (
    check_images,
    evaluation_pixels,
    find_unreadable,
    training_pixels,
)
from medcycle.model.data.text.observations import known_labels
from medcycle.model.data.text.pseudo_reports import as_findings
from medcycle.model.data.text.tokens import Tokenizer
from medcycle.model.data.text.vocabulary import Vocabulary
from medcycle.model.files import digest
from medcycle.model.labels import load_labeller
from medcycle.model.labels.remembering import remembered_labels
from medcycle.model.labels.schema import POSITIVE

LISTED_FAULTS = 50


def prepare(
    selection: Selection, config: TrialConfig, needs: Needs, *, features: bool = True
) -> Prepared:
    """Returns the selection's images, reports and pairs as arrays, and the extras in `needs`.

    Without `features` the images stay pixels even for a frozen backbone. That serves a sweep's
    driver, which fills the caches of texts but must leave the GPUs to its trials.
    """
    selection = without_unreadable(selection, config.image)
    cache = selection.cache
    vocabulary = training_vocabulary(selection, config)
    tokenizer = Tokenizer(vocabulary, config.text, cache)

    def inputs(source: ImageSource) -> np.memmap:
        pixels = training_pixels(source, config.image, cache).array()
        return backbone_inputs(pixels, config.image, cache) if features else pixels

    images = _images(selection, inputs(selection.images), config, needs, tokenizer)
    reports = _reports(selection, needs, tokenizer)
    pairs = None
    if selection.all_pairs:
        texts = selection.pair_texts
        pairs = TrainingPairs(
            inputs=inputs(selection.all_pairs)[: len(texts)],  # every share reads one cache file
            texts=texts,
            tokens=PaddedTokens(tokenizer.reports(texts)),
            labels=_stated(texts, cache) if needs.report_labels else NOT_ASKED,
        )
    return Prepared(
        images=images,
        reports=reports,
        pairs=pairs,
        vocabulary=vocabulary,
        phrases=selection.phrases,
        validated_on=selection.validated_on,
        derived={
            name: cached_json(cache, name, value.key, value.compute)
            for name, value in needs.derived.items()
        },
    )


def without_unreadable(selection: Selection, settings: ImageSettings) -> Selection:
    """Returns the selection with its unreadable images marked, decoding them all if need be."""
    return selection.with_images(lambda source: find_unreadable(source, settings, selection.cache))


def training_vocabulary(selection: Selection, config: TrialConfig) -> Vocabulary:
    """Returns the words that occur at least `text.min_count` times in the training reports.

    They follow any words that the model knows already, whose ids stay as they are.
    """
    return Vocabulary.from_counts(
        selection.word_counts, config.text.min_count, selection.known_words
    )


def _images(
    selection: Selection, inputs: NDArray, config: TrialConfig, needs: Needs, tokenizer: Tokenizer
) -> TrainingImages:
    """Adds labels and pseudo-reports to the training images' `inputs`, row for row."""
    source = selection.images
    rows = source.readable
    findings = unpack_column(rows["labels"])
    kind = config.data.pseudo_reports if needs.pseudo_reports else ""
    from_sentences = kind in ("sentences", "mixed")
    labels = NOT_ASKED
    wordings = []
    if needs.image_labels or from_sentences:
        labels = known_labels(findings, source.schema, selection.phrases, own=source.own)
    if kind and kind != "sentences":
        wordings.append(tokenizer.pseudo_reports(rows, selection.phrases))
    if from_sentences:
        reports = selection.report_texts
        wordings.append(tokenizer.real_sentences(rows["study"], labels, reports, selection.phrases))
    return TrainingImages(
        inputs=inputs,
        findings=findings,
        patients=rows["patient"].to_list(),
        source=source.name,
        schema=source.schema,
        finding_names=finding_names(source.table["labels"]),
        labels=labels,
        pseudo_reports=PaddedTokens(np.hstack(wordings)) if wordings else NOT_ASKED,
    )


def _reports(selection: Selection, needs: Needs, tokenizer: Tokenizer) -> TrainingReports:
    """Returns the training reports with the tokens and labels that `needs` asks for."""
    rows = pl.concat(s.table.with_columns(source=pl.lit(s.name)) for s in selection.reports)
    texts = real = rows["report"].to_list()
    tokens = noisy_tokens = labels = given_labels = summaries = NOT_ASKED
    if needs.recombined:
        texts, copies = tokenizer.recombine(real, needs.recombined)
        noisy_tokens = PaddedTokens(tokenizer.reports(copies))
    if needs.report_encoder:
        tokens = PaddedTokens(tokenizer.reports(texts, needs.report_encoder))
    if needs.report_labels or needs.summaries:
        labels = _stated(texts, selection.cache)
    if needs.given_report_labels:
        by_source = [
            known_labels(unpack_column(source.table["labels"]), source.schema, own=source.own)
            for source in selection.reports
        ]
        given_labels = np.concatenate(by_source)
    if needs.summaries:
        stated = pl.Series([pack(as_findings(row)) for row in labels])
        studies = rows["study"].gather(np.arange(len(texts)) % len(real))
        table = studies.to_frame().with_columns(labels=stated, translation=pl.lit(""))
        summaries = PaddedTokens(tokenizer.pseudo_reports(table, selection.phrases))
    return TrainingReports(
        texts=real,
        sources=rows["source"].to_list(),
        findings=unpack_column(rows["labels"]),
        tokens=tokens,
        noisy_tokens=noisy_tokens,
        labels=labels,
        given_labels=given_labels,
        summaries=summaries,
    )


def _stated(texts: Sequence[str], cache: Path) -> NDArray[np.bool_]:
    """Returns [texts, 14]: the observations that the built-in labeller finds stated."""
    return remembered_labels(load_labeller(), texts, cache) == POSITIVE


def evaluation_inputs(part: EvaluationSet, settings: ImageSettings, cache: Path) -> np.memmap:
    """Returns a validation or test set's pixels or, for a frozen backbone, their features."""
    return backbone_inputs(evaluation_pixels(part, settings, cache).array(), settings, cache)


@dataclass(frozen=True)
class FullImages:
    """A validation or test set's images in their own sizes. Each is decoded when it is read."""

    part: EvaluationSet

    def __len__(self) -> int:
        return len(self.part.cases)

    def __getitem__(self, rows: NDArray[np.int64]) -> NDArray:
        paths = (self.part.cases[row].path for row in rows)
        return np.fromiter((decode(x, None, self.part.contrast).pixels for x in paths), object)


def model_inputs(part: EvaluationSet, config: TrialConfig, cache: Path) -> DataColumn:
    """Returns a validation or test set's images, in the form that the method's `write` takes."""
    return FullImages(part) if config.full_size else evaluation_inputs(part, config.image, cache)


def with_local_copies(data: Prepared, folder: Path) -> Prepared:
    """Copies the training images' cache files into a folder, and returns data that reads those."""
    images = replace(data.images, inputs=staged(data.images.inputs, folder))
    pairs = data.pairs and replace(data.pairs, inputs=staged(data.pairs.inputs, folder))
    return replace(data, images=images, pairs=pairs)


def training_likeness(selection: Selection, settings: ImageSettings, pairs_only: bool) -> Likeness:
    """Summarises the pixels that are trained on, so that a model can refuse other images."""
    sources = [] if pairs_only else [selection.images]
    if selection.all_pairs:
        sources.append(selection.all_pairs)
    return Likeness.of(training_pixels(one, settings, selection.cache).array() for one in sources)


def fill_image_caches(
    selection: Selection, evaluated: Sequence[EvaluationSet], settings: ImageSettings
) -> tuple[Unreadable, list[str]]:
    """Decodes every image now, so that a bad one is found before any training.

    Returns the unreadable training images, and lines for the user on them and on any in doubt.
    """
    cache = selection.cache
    lines = []
    doubts = []
    if not selection.images.schema:
        lines.append(
            f"{selection.images.name} has no labels, so any classifier of findings learns from the "
            "reports alone, and its images are drawn evenly."
        )
    for part in evaluated:
        pixels = evaluation_pixels(part, settings, cache)
        fill_features(pixels.array(), settings, cache)
        doubts += pixels.doubts()

    unreadable = {}
    for title, source in _image_sources(without_unreadable(selection, settings)).items():
        pixels = training_pixels(source, settings, cache)
        fill_features(pixels.array(), settings, cache)
        doubts += pixels.doubts()
        faults = source.unreadable or {}
        unreadable[source.digest] = list(faults.items())
        lines += _listed(f"Skipped: {len(faults)} {title} that cannot be read.", [*faults.values()])
    doubts = list(dict.fromkeys(doubts))
    return unreadable, lines + _listed(f"Used, but in doubt: {len(doubts)} images.", doubts)


def reuse_key(selection: Selection, settings: ImageSettings) -> str:
    """Hashes the data that decides a checkpoint, so that an equal trial need not train again.

    To the fingerprint it adds the skipped images, the patients that a classifier's folds keep
    together, and the pixel caches' names, which cover the times of files too many to hash.
    """
    images = [
        [training_pixels(source, settings, selection.cache).file.name, [*(source.unreadable or ())]]
        for source in _image_sources(selection).values()
    ]
    patients = table_digest(selection.images.table.select("patient"))
    return digest([selection.fingerprint, images, patients])


def first_rows(selection: Selection, count: int, scratch: Path) -> Selection:
    """Cuts each part of a selection to its first `count` rows, on which to try a few steps.

    The vocabulary stays that of all the reports. The few rows are cached in `scratch`.
    """

    def first_images(source: ImageSource) -> ImageSource:
        table = source.table[:count]
        faults, _ = check_images(table["path"].to_list())
        if len(table) - len(faults) < 2:
            raise InputError(next(iter(faults.values()), "Too few images to time a step."))
        table = table.filter(~pl.col("path").is_in(list(faults)))
        return replace(source, table=table, unreadable=None)

    reports = tuple(replace(one, table=one.table[:count]) for one in selection.reports)
    few = selection.with_images(first_images)
    return replace(few, reports=reports, pair_share=1, cache=scratch)


def _image_sources(selection: Selection) -> dict[str, ImageSource]:
    """Returns the unpaired images and those of any pairs, by their titles in messages."""
    sources = {f"training images of {selection.images.name}": selection.images}
    if selection.all_pairs:
        sources["images of pairs"] = selection.all_pairs
    return sources


def _listed(title: str, lines: list[str]) -> list[str]:
    """Returns a title and the first few of its lines, or nothing if there are no lines."""
    more = ["`medcycle data check` lists them all."] if len(lines) > LISTED_FAULTS else []
    return [title, *lines[:LISTED_FAULTS], *more] if lines else []
