"""A corpus as the arrays that one configuration trains on and is evaluated on."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from pathlib import Path

import numpy as np
import polars as pl

from medcycle.errors import InputError
from medcycle.model import gpu_use
from medcycle.model.config.trial import TrialConfig
from medcycle.model.data.caches import PixelCache, examined
from medcycle.model.data.features import cached_features, prepare_gpu_features
from medcycle.model.data.identity import identified
from medcycle.model.data.likeness import Likeness
from medcycle.model.data.observations import Flags, Labels, known_labels
from medcycle.model.data.parts import ImageSource, ReportSource
from medcycle.model.data.phrases import Phrasebook, phrases_for
from medcycle.model.data.records import (
    Corpus,
    EvaluationSet,
    Finding,
    ImageRecord,
    PairRecord,
    ReportRecord,
    pack,
    unpack,
)
from medcycle.model.data.rows import Rows, table_digest
from medcycle.model.data.staging import staged
from medcycle.model.data.streams import DataColumn, PaddedTokens
from medcycle.model.data.texts import TextEncoder, Texts
from medcycle.model.data.training_images import TrainingImages
from medcycle.model.data.translations import Translations, read_translations, translations_file
from medcycle.model.data.vocabulary import Vocabulary
from medcycle.model.files import digest
from medcycle.model.labels import load_labeller
from medcycle.model.labels.remembering import remembered_labels
from medcycle.model.labels.schema import POSITIVE
from medcycle.model.networks.pretrained import weights_file

LISTED_FAULTS = 50


def training_vocabulary(corpus: Corpus, config: TrialConfig) -> Vocabulary:
    counts = Counter[str]()
    for name in _report_names(corpus, config):
        if name in corpus.report_sources:
            counts += corpus.report_sources[name].word_counts(corpus.cache)
    return Vocabulary.from_counts(counts, config.text.min_count)


def _report_names(corpus: Corpus, config: TrialConfig) -> list[str]:
    asked = {name.strip().lower() for name in config.data.reports.split(",")} - {""}
    given = [*corpus.report_sources, *corpus.refused_reports]
    if asked == {"all"}:
        return given
    return [name for name in given if name in asked] + sorted(asked - {*given}) or given[:1]


def _listed(title: str, lines: list[str]) -> list[str]:
    more = ["`medcycle data check` lists them all."] if len(lines) > LISTED_FAULTS else []
    return [title, *lines[:LISTED_FAULTS], *more] if lines else []


@dataclass(frozen=True)
class Inputs:
    """All that a method may train on, and the images that it is evaluated on."""

    corpus: Corpus
    config: TrialConfig
    cache: Path
    rows: int | None = None  # see `trimmed`
    staging: Path | None = None  # training images are read from copies in this folder

    @property
    def missing(self) -> str | None:
        """If this configuration needs data that was not given, a line on how to give it."""
        corpus, data, given = self.corpus, self.config.data, ", ".join(self.corpus.image_sources)
        if not data.images and len(corpus.image_sources) > 1:
            return f"Several --images were given ({given}): choose with --set data.images=NAME."
        source = corpus.image_sources.get(data.images.lower() or given)
        if source is None:
            flags = (
                "--images DIR --reports DIR in place of --data" if corpus.halves else "--images DIR"
            )
            return f"It needs the {data.images} images (given: {given}): pass {flags}."
        for name in _report_names(corpus, self.config):
            if name not in corpus.report_sources:
                leak = corpus.refused_reports.get(name)
                return leak or f"It needs the {name} reports: pass them as --reports or --test."
        if self.config.pairs.share and corpus.pair_rows.is_empty():
            return (
                f"It needs pairs, and no training image of {corpus.main_reports.name} is on disk: "
                "put them in the folder given as --reports or --test."
            )
        if data.pseudo_reports != "translations":
            if not source.schema:
                return f"{source.name} has no labels: pass --set data.pseudo_reports=translations."
        elif (source.table["foreign"] == "").all():
            return f"It needs reports to translate, as PadChest has; {source.name} has none."
        elif not data.translations and not translations_file(source.name, corpus.cache).exists():
            return (
                f"It needs {source.name}'s reports in English: run `medcycle data translate DIR` "
                "with the same --cache, or pass --set data.translations=FILE."
            )
        return None

    @cached_property
    def fingerprint(self) -> str:
        """Of all the data that decides this configuration's checkpoint, test sets aside."""
        parts = [self._source.digest, self.phrases.digest, self.corpus.parts["validation"]]
        parts += [source.digest for source in self._report_sources]
        if self.config.data.pseudo_reports == "sentences":
            parts.append("sentences")
        if self._translations:
            parts.append(table_digest(self._translations.texts.to_frame()))
        if self.config.pairs.share:
            parts.append(table_digest(self._all_pairs.select("study", "content", "report")))
        return digest(parts)

    @property
    def origin(self) -> dict[str, str]:
        """The data sets of the `images`, `reports` and any `pairs`, and any `translator`."""
        origin = {"images": self._source.name, "reports": ",".join(self.report_schemas)}
        if self.config.pairs.share:
            origin["pairs"] = self.corpus.main_reports.name
        if self._translations:
            origin["translator"] = self._translations.translator
        return origin

    @property
    def label_schema(self) -> str:
        """Of the findings of `images`."""
        return self._source.schema

    @property
    def report_schemas(self) -> dict[str, str]:
        """Of the findings of `reports`, by their source; "" for one without labels."""
        return {source.name: source.schema for source in self._report_sources}

    def trimmed(self, rows: int) -> "Inputs":
        """With only the first rows of each part, to time a few steps on. The vocabulary stays."""
        val = replace(self.corpus.val, cases=self.corpus.val.cases[:rows])
        return replace(self, corpus=replace(self.corpus, val=val, tests=()), rows=rows)

    @property
    def label_names(self) -> set[str]:
        """Of the findings of all the listed images. It decodes none."""
        cells = self._source.table["labels"].drop_nulls().unique()
        return {finding.name for cell in cells for finding in unpack(cell)}

    @property
    def image_count(self) -> int:
        """For plans, as it decodes nothing: until `fill` has run, unreadable images count too."""
        return self._images.count

    @property
    def pair_count(self) -> int:
        """Likewise."""
        share = self.config.pairs.share
        return math.ceil(round(share * self._pairs.count, 6)) if share else 0

    @cached_property
    def reuse_key(self) -> str:
        """Digests the data that decides a checkpoint, once `fill` has run.

        To the fingerprint it adds the skipped images, the patients that a classifier's folds keep
        together, and the times of images that are too many to hash.
        """
        images = [
            [part.listed.file.name, [row for row, _ in part.noted]]
            for part in self._training_images.values()
        ]
        patients = table_digest(self._source.table.select("patient"))
        return digest([self.fingerprint, images, patients])

    @property
    def images(self) -> Rows[ImageRecord]:
        """Those that can be read. The first use decodes them all, unless the cache is full."""
        return Rows(self._images.table, ImageRecord.rows)

    @property
    def image_patients(self) -> list[str]:
        """Row for row with `images`. Where patients are not known, each study is its own."""
        return self._images.table["patient"].to_list()

    @property
    def reports(self) -> Rows[ReportRecord]:
        table = pl.concat(source.table[: self.rows] for source in self._report_sources)
        return Rows(table, ReportRecord.rows)

    @property
    def pairs(self) -> Rows[PairRecord] | tuple[()]:
        """None unless the settings ask; else as `images`. A share is part of every larger one."""
        if not self.config.pairs.share:
            return ()
        table = self._pairs.table  # first, as it settles the count
        return Rows(table[: self.pair_count], PairRecord.rows)

    @property
    def texts_seen(self) -> list[str]:
        """Every report that is trained on, those of pairs too."""
        return [*(report.text for report in self.reports), *(pair.text for pair in self.pairs)]

    @cached_property
    def image_labels(self) -> Labels:
        """[images, 14]: their own labels as the CheXpert observations, with NaN for unknown."""
        rows, source = [image.findings for image in self.images], self._source
        return known_labels(rows, source.schema, self.phrases, own=source.own)

    @cached_property
    def report_labels(self) -> Labels:
        """[reports, 14]: likewise, the labels that their data sets give them."""
        own, parts = {source.name for source in self._report_sources if source.own}, []
        for name, reports in groupby(self.reports, key=lambda report: report.source):
            rows = [report.findings for report in reports]
            parts.append(known_labels(rows, self.report_schemas[name], own=name in own))
        return np.concatenate(parts)

    @cached_property
    def report_observations(self) -> Flags:
        """[reports, 14]: what the built-in labeller finds stated in each."""
        texts = [report.text for report in self.reports]
        return remembered_labels(load_labeller(), texts, self.cache) == POSITIVE

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return training_vocabulary(self.corpus, self.config)

    def tokens(
        self, *wordings: Sequence[str], encoder: TextEncoder = Vocabulary.encode
    ) -> PaddedTokens:
        """A column of texts. Each argument words the same rows in another way."""
        return self._texts.given(*wordings, encoder=encoder)

    def pseudo_reports(self) -> PaddedTokens:
        """Row for row with `images`. An image with no report to translate has its labels said."""
        table = self._images.table
        if self.config.data.pseudo_reports == "sentences":
            reports = [report.text for report in self.reports]
            return self._texts.from_sentences(
                table["study"], self.image_labels, reports, self.phrases
            )
        if self._translations:
            translated = dict(
                zip(self._source.table["path"], self._translations.texts, strict=True)
            )
            table = table.with_columns(text=pl.col("path").replace_strict(translated))
        return self._texts.from_phrases(table, self.phrases)

    def said(self, labelled: Sequence[tuple[str, Sequence[Finding]]]) -> PaddedTokens:
        """Each study's findings as a pseudo-report."""
        rows = [(study, pack(findings)) for study, findings in labelled]
        table = pl.DataFrame(rows, ["study", "labels"], orient="row")
        return self._texts.from_phrases(table, self.phrases)

    def image_column(self) -> DataColumn:
        """`images` as the backbone takes them: pixels, or its own frozen features."""
        return self._for_training(self._images)

    def pair_column(self) -> DataColumn:
        """The images of `pairs`, likewise. All shares read one cache file."""
        return self._for_training(self._pairs)[: len(self.pairs)]

    def likeness(self, *, pairs_only: bool) -> Likeness:
        """A summary of the pixels that are trained on, by which a model refuses other images."""
        sources = [] if pairs_only else [self._images.pixels.array()]
        if self.pairs:
            sources.append(self._pairs.pixels.array())
        return Likeness.of(sources)

    def case_column(self, part: EvaluationSet, *, pixels: bool = False) -> DataColumn:
        """With `pixels`, even for a frozen backbone."""
        cached = self._case_pixels(part)
        return cached.array() if pixels else self._for_backbone(cached)

    @property
    def pixels_file(self) -> Path:
        """Where the decoded training images are, or will be."""
        return self._images.listed.file

    def fill(self) -> list[str]:
        """Decodes every image now, so that a bad one is found before any training.

        Gives lines for the user on what was skipped, and on what is in doubt.
        """
        self.phrases, self._translations  # noqa: B018, a fault in these is found in a moment
        lines, doubts = [], []
        if not self.label_schema:
            lines += [
                f"{self._source.name} has no labels, so any classifier of findings learns from the "
                "reports alone, and its images are drawn evenly."
            ]
        for part in (self.corpus.val, *self.corpus.tests):
            self._for_backbone(pixels := self._case_pixels(part))
            doubts += pixels.doubts()
        for what, images in self._training_images.items():
            self._for_backbone(images.pixels)
            faults = [fault for _, fault in images.noted]
            lines += _listed(f"Skipped: {len(faults)} {what} that cannot be read.", faults)
            doubts += images.pixels.doubts()
        doubts = list(dict.fromkeys(doubts))
        return lines + _listed(f"Used, but in doubt: {len(doubts)} images.", doubts)

    @cached_property
    def _source(self) -> ImageSource:
        if missing := self.missing:
            raise InputError(missing)
        sources = self.corpus.image_sources
        return sources[self.config.data.images.lower() or next(iter(sources))]

    @property
    def _report_sources(self) -> list[ReportSource]:
        if missing := self.missing:
            raise InputError(missing)
        return [self.corpus.report_sources[n] for n in _report_names(self.corpus, self.config)]

    @cached_property
    def phrases(self) -> Phrasebook:
        source = self._source
        return phrases_for(source.schema, source.table["labels"], self.config.data.phrases)

    @cached_property
    def _translations(self) -> Translations | None:
        data, source = self.config.data, self._source
        if data.pseudo_reports != "translations":
            return None
        file = data.translations or translations_file(source.name, self.corpus.cache)
        return read_translations(Path(file).expanduser(), source.table)

    @cached_property
    def _all_pairs(self) -> pl.DataFrame:
        return identified(self.corpus.pair_table, self.corpus.cache)

    @cached_property
    def _images(self) -> TrainingImages:
        return self._training(self._source.table, self._source.digest)

    @cached_property
    def _pairs(self) -> TrainingImages:
        table = self._all_pairs
        return self._training(table, table_digest(table.select("study", "content")))

    @property
    def _training_images(self) -> dict[str, TrainingImages]:
        images = {f"training images of {self._source.name}": self._images}
        return images | ({"images of pairs": self._pairs} if self.config.pairs.share else {})

    def _training(self, table: pl.DataFrame, name: str) -> TrainingImages:
        skipped = self.corpus.skipped if self.rows is None else {}
        image, rows = self.config.image, self._first_rows(table)
        whole = image.frozen and image.test_view == "whole"  # else training takes crops
        return TrainingImages(rows, name, skipped, image.resize, self.cache, whole)

    def _first_rows(self, table: pl.DataFrame) -> pl.DataFrame:
        if self.rows is None:
            return table
        table = table[: self.rows]
        faults = examined(table["path"].to_list())[0]
        if len(faults) > len(table) - 2:
            raise InputError(next(iter(faults.values()), "Too few images to time a step."))
        return table.filter(~pl.col("path").is_in(list(faults)))

    def _case_pixels(self, part: EvaluationSet) -> PixelCache:
        paths, keys = [str(case.path) for case in part.cases], [case.digest for case in part.cases]
        image = self.config.image
        whole = image.test_view == "whole"
        return PixelCache(paths, keys, image.resize, self.cache, part.contrast, whole=whole)

    def _for_training(self, images: TrainingImages) -> np.memmap:
        array = self._for_backbone(images.pixels)
        return staged(array, self.staging) if self.staging else array

    def _for_backbone(self, pixels: PixelCache) -> np.memmap:
        settings = self.config.image
        if not (settings.frozen and (weights := weights_file(settings))):
            return pixels.array()
        if gpu_use.left_to_trials and self.rows is None:
            prepare_gpu_features(pixels.array(), settings, weights, self.cache)
            return pixels.array()  # the driver runs no model on them, and needs only their count
        return cached_features(pixels.array(), settings, weights, self.cache)

    @property
    def _texts(self) -> Texts:
        return Texts(self.vocabulary, self.config.text, self.cache)
