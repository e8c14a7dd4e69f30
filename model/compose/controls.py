"""The two controls that read the image. Like the models, they learn from no pairs."""

from pathlib import Path

import numpy as np
import torch

from medcycle.model.compose.config import PLAINEST, ClassifierSettings, ComposeConfig
from medcycle.model.compose.network import Compose
from medcycle.model.config.trial import ImageSettings
from medcycle.model.data.arrays import DataColumn, Prepared
from medcycle.model.labels import load_labeller
from medcycle.model.labels.remembering import remembered_labels
from medcycle.model.labels.schema import POSITIVE
from medcycle.model.networks.backbone import Backbone
from medcycle.model.networks.devices import default_device
from medcycle.model.networks.pretrained import weights_file

MOST = 10_000  # images, and reports. A larger set is sampled evenly


class ImageControls:
    """Fits the controls `linear` and `nearest`, and writes their reports.

    `linear` is `compose` with only the 13 findings, at the threshold with the best F1. `nearest`
    finds the most similar training image. That has no report, so it copies the training report
    whose findings are closest to the image's labels.
    """

    def __init__(self, data: Prepared, image: ImageSettings, cache: Path) -> None:
        """Fits the linear classifier and the nearest-neighbour search on the training images.

        `data` needs image labels, and `cache` keeps the reports' labels.
        """
        self._data = data
        self._image = image
        backbone = None
        if not image.frozen:  # else the column holds features
            with torch.random.fork_rng(devices=[]):  # a plug-in's may have only random weights
                torch.default_generator.manual_seed(0)
                backbone = Backbone(image)
            if weights := weights_file(image):
                backbone.load_pretrained(weights)
        config = ComposeConfig(
            image=image,
            classifier=ClassifierSettings(images=MOST, normal_recall=0),
            state=PLAINEST,
        )
        self._linear = Compose(config, None, backbone).to(default_device())
        self._learned = self._linear.fit(data)
        self.chosen = self._learned.chosen  # the penalty, gate and threshold, with their F1
        points = self._learned.points
        self._points = points / np.linalg.norm(points, axis=1, keepdims=True).clip(min=1e-12)
        texts = data.reports.texts
        self._texts = texts[:: len(texts) // MOST + 1]
        labels = remembered_labels(load_labeller(), self._texts, cache)
        self._stated = labels[:, 1:] == POSITIVE

    @property
    def note(self) -> str:
        """A sentence for tables, on what the controls were fitted on and what they read."""
        image = self._image
        reports = ",".join(dict.fromkeys(self._data.reports.sources))
        frozen = f"features of a frozen {Path(image.weights).name}"
        features = "raw pixels" if image.backbone == "small" else frozen
        learned = f"{self._data.images.source} images and {reports} sentences"
        return f"This control was fitted on {learned}, and its input is {features}."

    def reports(self, images: DataColumn) -> dict[str, list[str]]:
        """Writes each control's reports on the images, and returns them by the control's name."""
        linear: list[str] = []
        nearest: list[str] = []
        for vectors in self._linear.vectors(images):
            linear += self._linear.reports_of(vectors)
            similarity = self._learned.projection(vectors) @ self._points.T
            nearest += map(self._report_for, self._learned.rows[similarity.argmax(axis=1)])
        return {"linear": linear, "nearest": nearest}

    def _report_for(self, row: int) -> str:
        """Picks a training report whose findings are closest to this training image's labels."""
        distances = (self._stated != (self._data.images.labels[row, 1:] == 1)).sum(axis=1)
        closest = np.flatnonzero(distances == distances.min())
        return self._texts[np.random.default_rng(row).choice(closest)]
