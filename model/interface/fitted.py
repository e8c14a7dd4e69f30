"""Makes a method of any class with `learn(data)` and `write(images)`. It learns in one step."""

import inspect
import json
import random
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from medcycle.errors import InputError
from medcycle.model.config.settings import OpenSettings, Value
from medcycle.model.config.trial import TrialConfig
from medcycle.model.data.arrays import DataColumn, Needs, Prepared
from medcycle.model.data.corpus.selection import Selection
from medcycle.model.decoding.decoder import Written
from medcycle.model.interface.method import OneStepMethod, in_batches
from medcycle.model.labels.schema import OBSERVATIONS
from medcycle.model.networks.backbone import Backbone
from medcycle.model.training.tensor_files import tensor_to_text, text_to_tensor, under

CHECKED_IMAGES = 16


class TrainingData:
    """The data that a plug-in's `learn` gets. No image belongs with any of the reports."""

    observations = OBSERVATIONS  # the columns of both kinds of labels

    def __init__(self, data: Prepared, config: TrialConfig) -> None:
        self.settings = config.flat()
        # uint8 [N, side, side]; with `image.frozen`, float16 [N, patches, channels].
        self.images: Any = data.images.inputs
        self.image_labels = data.images.labels  # [N, 14]: 1, 0, or NaN for unknown
        self.reports = data.reports.texts
        # [reports, 14]: 1 where the built-in labeller finds an observation stated, else 0.
        self.report_labels = data.reports.labels.astype(np.float32)
        self._pairs = data.pairs

    @cached_property
    def pairs(self) -> tuple[Any, list[str]]:
        """Images and their own reports. There are none unless `pairs.share` is above 0."""
        return (self._pairs.inputs, self._pairs.texts) if self._pairs else (self.images[:0], [])


class FittedConfig(TrialConfig):
    options: OpenSettings = OpenSettings()  # the arguments of the class


class Fitted(OneStepMethod):
    """Adapts a plug-in's class, the *learner*, to the interface of a method."""

    learner_class: ClassVar[type]
    learner: Any
    config: FittedConfig

    @classmethod
    def of(cls, learner_class: type) -> type["Fitted"]:
        """Returns a subclass of `Fitted` that wraps this learner class."""
        return type(learner_class.__name__, (cls,), {"learner_class": learner_class})

    @classmethod
    def defaults(cls, stored: Mapping[str, object]) -> TrialConfig:
        """Returns the default configuration, with an option for each argument of the class."""
        name = cls.learner_class.__name__
        options = []
        for needed in ("learn", "write"):
            if not callable(getattr(cls.learner_class, needed, None)):
                raise InputError(f"The method {name} must be a class with `{needed}`.")
        for key, argument in inspect.signature(cls.learner_class).parameters.items():
            if isinstance(argument.default, Value):
                options.append((key, argument.default))
            elif argument.kind not in (argument.VAR_POSITIONAL, argument.VAR_KEYWORD):
                raise InputError(
                    f"{name}'s argument {key} needs a number, text or switch as default."
                )
        return FittedConfig(options=OpenSettings(values=tuple(options)))

    def __init__(self, config: FittedConfig, vocabulary: object, backbone: Backbone) -> None:
        super().__init__()
        self.config = config
        self.backbone = backbone if config.image.frozen else None
        self._name = f"The method {config.method}"
        # Set through vars(), or nn.Module would register a learner that is itself a module.
        with _seeded(config.seed):
            vars(self)["learner"] = self.learner_class(**config.options.flat())

    def needs(self, selection: Selection) -> Needs:
        return Needs(image_labels=True, report_labels=True)

    def prepare(self, data: Prepared) -> TrainingData:
        return TrainingData(data, self.config)

    def fit(self, prepared: TrainingData) -> None:
        """Calls the learner's `learn`, and checks that the result can be saved and loaded."""
        with _seeded(self.config.seed + 2**31):
            result = self.learner.learn(prepared)
        if inspect.isgenerator(result):
            raise InputError(f"{self._name} must learn when `learn` is called, and yield nothing.")
        if self.config.pairs.share and "pairs" not in vars(prepared):
            raise InputError(f"{self._name} does not read data.pairs, so pairs.share must be 0.")
        self._check_saving(prepared)

    def write(self, images: DataColumn) -> list[Written]:
        """Calls the learner's `write` on each batch, and checks for one text per image."""
        for module in (self.learner, *vars(self.learner).values()):
            if isinstance(module, nn.Module):
                module.eval()  # a checkpoint does not hold the mode
        written = []
        for batch in in_batches(images, self.config.generate.batch_size):
            if self.backbone and batch.dtype == np.uint8:
                pixels = torch.from_numpy(batch).to(self.backbone.mean.device)
                batch = self.backbone(pixels).half().cpu().numpy()
            reports = self.learner.write(batch)
            listed = list(reports) if isinstance(reports, list | tuple | np.ndarray) else []
            if len(listed) != len(batch) or not all(isinstance(text, str) for text in listed):
                raise InputError(
                    f"{self._name} must write a list with one string for each image. For "
                    f"{len(batch)} images it gave {repr(reports)[:80]}."
                )
            written += [Written(str(text), []) for text in listed]
        return written

    def _check_saving(self, data: TrainingData) -> None:
        """Raises InputError unless a saved and loaded copy writes the same reports.

        The saved copy writes the test reports, so it must be the model that has learned.
        """
        images = data.images[:CHECKED_IMAGES]
        copy = type(self)(self.config, None, self.backbone)
        try:
            copy.load_state_dict(self.state_dict())
            same = self.write(images) == copy.write(images)
        except InputError:
            raise
        except Exception as error:
            raise InputError(f"{self._name} failed. {type(error).__name__}: {error}") from error
        if not same:
            raise InputError(
                f"{self._name} writes other reports once it is saved and loaded. `write` may "
                "depend only on its images and on attributes whose names do not begin with _."
            )

    def state_dict(self, *arguments: Any, **options: Any) -> Any:
        """Returns the learner's attributes as tensors and JSON, since a pickle could run code."""
        state = super().state_dict()
        plain = {}
        for name, value in self._attributes().items():
            if isinstance(value, nn.Module):
                state |= value.state_dict(prefix=f"module.{name}.")
            elif isinstance(value, Tensor):
                state[f"tensor.{name}"] = value.detach()
            elif isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biuf":
                state[f"array.{name}"] = torch.from_numpy(np.array(value))
            elif _survives_json(value):
                plain[name] = value
            else:
                raise InputError(
                    f"{self._name} keeps `{name}`, which a checkpoint cannot hold. Keep numeric "
                    "arrays, torch modules, and lists or dicts of text and numbers, or begin its "
                    "name with _ if `write` does not need it."
                )
        return state | {"json": text_to_tensor(json.dumps(plain))}

    def load_state_dict(self, state_dict: Mapping[str, Any], *_: Any, **__: Any) -> Any:
        """Sets the learner's attributes from what `state_dict` returned."""
        if self.backbone:
            self.backbone.load_state_dict(under("backbone.", state_dict))
        for name in {key.partition(".")[0] for key in under("module.", state_dict)}:
            module = self._attributes().get(name)
            if not isinstance(module, nn.Module):
                raise InputError(f"{self._name} must make its module `{name}` in __init__.")
            module.load_state_dict(under(f"module.{name}.", state_dict))
        arrays = {name: x.numpy() for name, x in under("array.", state_dict).items()}
        plain = json.loads(tensor_to_text(state_dict["json"]))
        for name, value in (plain | arrays | under("tensor.", state_dict)).items():
            if name not in getattr(self.learner, "_parameters", ()):
                setattr(self.learner, name, value)
            else:
                getattr(self.learner, name).data.copy_(value)

    def _attributes(self) -> dict[str, Any]:
        """Returns the learner's attributes whose names do not begin with an underscore."""
        own = dict(vars(self.learner))
        for kind in ("_modules", "_parameters", "_buffers"):  # of a learner that is a module
            own |= own.get(kind, {})
        return {name: value for name, value in own.items() if not name.startswith("_")}


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """Seeds Python's and NumPy's random numbers, and restores their state afterwards.

    The trial itself seeds torch. Restoring leaves a notebook that loads a model undisturbed.
    """
    before = random.getstate(), np.random.get_state()  # noqa: NPY002
    random.seed(seed)
    np.random.seed(seed % 2**32)  # noqa: NPY002
    try:
        yield
    finally:
        random.setstate(before[0])
        np.random.set_state(before[1])  # noqa: NPY002


def _survives_json(value: object) -> bool:
    """Tells whether a value comes back unchanged from being written as JSON."""
    try:
        return json.loads(json.dumps(value)) == value
    except (TypeError, ValueError):
        return False
