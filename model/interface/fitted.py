"""Makes a method of any class with `learn(data)` and `write(images)`. It learns in one step."""

import inspect
import json
import random
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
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
from medcycle.model.data.text.vocabulary import Vocabulary
from medcycle.model.interface.method import Method, Validate, Written
from medcycle.model.labels.schema import OBSERVATIONS
from medcycle.model.networks.backbone import Backbone
from medcycle.model.training.loop import Progress
from medcycle.model.training.loop_state import LoopState

CHECKED_IMAGES = 16


class TrainingData:
    """What `learn` gets. No row of the images belongs with any row of the reports."""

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


@dataclass(frozen=True, kw_only=True)
class FittedConfig(TrialConfig):
    options: OpenSettings = field(default_factory=OpenSettings)  # the arguments of the class


class Fitted(Method):
    learner_class: ClassVar[type]
    learner: Any
    config: FittedConfig
    quotes_reports = True  # a plug-in may keep anything

    @classmethod
    def of(cls, learner_class: type) -> type["Fitted"]:
        return type(learner_class.__name__, (cls,), {"learner_class": learner_class})

    @classmethod
    def defaults(cls, stored: Mapping[str, object]) -> TrialConfig:
        name, options = cls.learner_class.__name__, []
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

    def __init__(self, config: FittedConfig, vocabulary_size: int, backbone: Backbone) -> None:
        super().__init__()
        self.config, self.backbone = config, backbone if config.image.frozen else None
        self._name = f"The method {config.method}"
        # Past nn.Module's own bookkeeping, which would adopt a learner that is a module.
        with _seeded(config.seed):
            vars(self)["learner"] = self.learner_class(**config.options.flat())

    def needs(self, selection: Selection) -> Needs:
        return Needs(image_labels=True, report_labels=True)

    def prepare(self, data: Prepared) -> TrainingData:
        return TrainingData(data, self.config)

    def learn(self, prepared: Any, validate: Validate, state: LoopState) -> Iterator[Progress]:
        with _seeded(self.config.seed + 2**31):
            result = self.learner.learn(prepared)
        if inspect.isgenerator(result):
            raise InputError(f"{self._name} must learn when `learn` is called, and yield nothing.")
        if self.config.pairs.share and "pairs" not in vars(prepared):
            raise InputError(f"{self._name} does not read data.pairs, so pairs.share must be 0.")
        self._check_saving(prepared)
        yield Progress(
            stage="learn", epoch=1, step=1, total_steps=1, losses={}, validation=validate()
        )

    def write(self, images: DataColumn, vocabulary: Vocabulary) -> list[Written]:
        written, size = list[Written](), self.config.generate.batch_size
        for module in (self.learner, *vars(self.learner).values()):
            if isinstance(module, nn.Module):
                module.eval()  # a checkpoint does not hold the mode
        for start in range(0, len(images), size):
            batch = images[np.arange(start, min(start + size, len(images)))]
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
        """Test reports are written by the saved copy, so it must be the model that has learned."""
        images, unread = data.images[:CHECKED_IMAGES], Vocabulary([])
        copy = type(self)(self.config, 0, self.backbone)
        try:
            copy.load_state_dict(self.state_dict())
            same = self.write(images, unread) == copy.write(images, unread)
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
        """With the learner's attributes, as tensors and JSON: loading a pickle would run code."""
        state, plain = super().state_dict(), {}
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
        text = bytearray(json.dumps(plain).encode())
        return state | {"json": torch.frombuffer(text, dtype=torch.uint8)}

    def load_state_dict(self, state_dict: Mapping[str, Any], *_: Any, **__: Any) -> Any:
        def under(prefix: str) -> dict[str, Tensor]:
            return {
                k.removeprefix(prefix): v for k, v in state_dict.items() if k.startswith(prefix)
            }

        if self.backbone:
            self.backbone.load_state_dict(under("backbone."))
        for name in {key.partition(".")[0] for key in under("module.")}:
            if not isinstance(module := self._attributes().get(name), nn.Module):
                raise InputError(f"{self._name} must make its module `{name}` in __init__.")
            module.load_state_dict(under(f"module.{name}."))
        arrays = {name: x.numpy() for name, x in under("array.").items()}
        plain = json.loads(state_dict["json"].numpy().tobytes())
        for name, value in (plain | arrays | under("tensor.")).items():
            if name not in getattr(self.learner, "_parameters", ()):
                setattr(self.learner, name, value)
            else:
                getattr(self.learner, name).data.copy_(value)

    def _attributes(self) -> dict[str, Any]:
        own = dict(vars(self.learner))
        for kind in ("_modules", "_parameters", "_buffers"):  # of a learner that is a module
            own |= own.get(kind, {})
        return {name: value for name, value in own.items() if not name.startswith("_")}


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """The trial seeds torch. A notebook that loads a model keeps its own random state."""
    before = random.getstate(), np.random.get_state()  # noqa: NPY002
    random.seed(seed)
    np.random.seed(seed % 2**32)  # noqa: NPY002
    try:
        yield
    finally:
        random.setstate(before[0])
        np.random.set_state(before[1])  # noqa: NPY002


def _survives_json(value: object) -> bool:
    try:
        return json.loads(json.dumps(value)) == value
    except (TypeError, ValueError):
        return False
