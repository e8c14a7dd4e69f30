"""A stand-in for training: validation curves at any settings, fitted to the recorded ones.

A Gaussian process gives the mean curve. The noise around it has the covariance of the trials that
were repeated with other seeds. A part of it belongs to the seed, whatever the settings.
"""

import warnings
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

from medcycle.results.tables.search import Dimension

LAST = 3  # a trial's true score is its mean curve's average over so many last epochs


class Surrogate:
    def __init__(self, file: Path, ranges: Mapping[str, Dimension]) -> None:
        table = pl.read_csv(file)
        self._ranges = ranges
        places = np.array([self._places(row) for row in table.iter_rows(named=True)])
        curves = table.select(pl.col("^epoch_.*$")).to_numpy()
        self.epochs = curves.shape[1]

        _, point, counts = np.unique(places, axis=0, return_inverse=True, return_counts=True)
        means = np.array([curves[point == one].mean(axis=0) for one in point])
        deviations = curves - means
        self._covariance = deviations.T @ deviations / (counts - 1).sum()
        self.noise = float(np.sqrt(np.diag(self._covariance)[-LAST:].mean()))

        # The kernel is fitted to the final scores, and then serves every epoch.
        kernel = ConstantKernel() * Matern(np.ones(len(ranges)), (0.3, 30), nu=2.5) + WhiteKernel()
        final = curves[:, -LAST:].mean(axis=1)
        with warnings.catch_warnings(action="ignore"):  # of scales at their bounds
            fitted = GaussianProcessRegressor(kernel, normalize_y=True).fit(places, final)
        self._kernel = fitted.kernel_.k1
        self._points = places
        self._mean = curves.mean(axis=0)
        inverse = np.linalg.inv(fitted.kernel_(places))
        self._weights = inverse @ (curves - self._mean)

        held_out = inverse @ (final - final.mean()) / np.diag(inverse)  # leave-one-out errors
        self.explained = float(1 - held_out.var() / final.var())
        by_seed = [held_out[table["seed"].to_numpy() == seed] for seed in table["seed"].unique()]
        by_chance = np.mean([errors.var(ddof=1) / len(errors) for errors in by_seed])
        between = np.var([errors.mean() for errors in by_seed], ddof=1)
        self.seeds_share = float(np.clip((between - by_chance) / held_out.var(), 0, 1))
        self._root = np.linalg.cholesky(self._covariance + 1e-12 * np.eye(self.epochs))

    def _places(self, settings: Mapping[str, float]) -> list[float]:
        return [dimension.place(settings[name]) for name, dimension in self._ranges.items()]

    def mean_curve(self, settings: Mapping[str, float]) -> NDArray:
        similarity = self._kernel(np.array([self._places(settings)]), self._points)
        return self._mean + (similarity @ self._weights)[0]

    def true_score(self, curves: NDArray) -> NDArray:
        """Returns the true score of each mean curve [..., epochs]."""
        return curves[..., -LAST:].mean(axis=-1)

    def own_noise(self, shape: tuple[int, ...], generator: np.random.Generator) -> NDArray:
        """Draws the noise [*shape, epochs] that trials of one seed do not share."""
        draws = generator.standard_normal((*shape, self.epochs))
        return (1 - self.seeds_share) ** 0.5 * draws @ self._root.T

    def noise_of(self, seed: int, generator: np.random.Generator) -> NDArray:
        """Draws one trial's noise by epoch. Trials with one seed share a part of it."""
        shared = np.random.default_rng(seed).standard_normal(self.epochs)
        return self.seeds_share**0.5 * self._root @ shared + self.own_noise((), generator)
