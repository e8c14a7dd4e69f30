"""A method without a decoder. It finds the most similar training image, and writes the training
report whose labels lie nearest to that image's.

medcycle train --plugin examples/method.py --set method=nearest
"""

import numpy as np

import medcycle


@medcycle.method
class Nearest:
    def __init__(self, size: int = 1024):  # the setting options.size
        self.size = size

    def learn(self, data):
        self.vectors = self._vectors(data.images)
        # An unknown label is as far from 0 as from 1.
        kinds, rows = np.unique(
            np.nan_to_num(data.image_labels, nan=0.5), axis=0, return_inverse=True
        )
        nearest = [np.abs(data.report_labels - kind).sum(axis=1).argmin() for kind in kinds]
        self.reports = [data.reports[row] for row in nearest]
        self.report_of_image = rows

    def write(self, images):
        most_similar = (self._vectors(images) @ self.vectors.T).argmax(axis=1)
        return [self.reports[self.report_of_image[row]] for row in most_similar]

    def _vectors(self, images):
        """Evenly spaced pixels or features, centred and of length 1."""
        flat = images.reshape(len(images), -1)
        places = np.linspace(0, flat.shape[1] - 1, self.size).astype(int)
        vectors = flat[:, places].astype(np.float32)
        vectors -= vectors.mean(axis=1, keepdims=True)
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-6)
