"""Makes a method of a plug-in's class, the *learner*. It learns at once, by steps, or never."""

import inspect
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor, nn

from medcycle.errors import InputError
from medcycle.model.config.arguments import defaults_of
from medcycle.model.config.settings import OpenSettings
from medcycle.model.config.trial import GenerateSettings, TrialConfig
from medcycle.model.data.arrays import DataColumn, Needs, Prepared
from medcycle.model.data.corpus.selection import Selection
from medcycle.model.data.streams import Stream
from medcycle.model.decoding.decoder import Written
from medcycle.model.interface.attributes import load_attributes, saved_attributes
from medcycle.model.interface.method import PAIRS, Method, OneStepMethod, Validate, in_batches
from medcycle.model.labels.schema import OBSERVATIONS
from medcycle.model.networks.backbone import Backbone
from medcycle.model.networks.devices import default_device, precision
from medcycle.model.networks.seeding import seeded
from medcycle.model.training.loop import Progress, train
from medcycle.model.training.loop_state import LoopState
from medcycle.model.training.stages import Batch, Network, Objective, Stage
from medcycle.model.training.tensor_files import under
from medcycle.registry import Addition

CHECKED_IMAGES = 16
TOTAL = "total"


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


class StepBatch:
    """The batch that a plug-in's `losses` gets. It notes which of its parts are read."""

    def __init__(self, parts: Mapping[str, object]) -> None:
        self._parts = parts
        self._read: set[str] = set()

    def __getattr__(self, name: str) -> object:
        if name not in self._parts:
            raise AttributeError(f"The batch has no {name}, only {', '.join(self._parts)}.")
        self._read.add(name)
        return self._parts[name]


class PluginConfig(TrialConfig):
    fixed_settings = (*TrialConfig.fixed_settings, "options.")  # a checkpoint holds their effects

    options: OpenSettings = OpenSettings()  # the arguments of the class


class UntrainedConfig(PluginConfig):
    full_size = True

    generate: GenerateSettings = GenerateSettings(batch_size=8)


def adapted(added: Addition) -> type[Method]:
    """Returns the method that wraps a plug-in's class."""
    target = added.target
    name = target.__name__

    def has(function: str) -> bool:
        return callable(getattr(target, function, None))

    kind: type[Wrapper]
    if not added.learns:
        kind = Untrained
    elif has("losses") and isinstance(target, type) and issubclass(target, nn.Module):
        kind = Stepwise
    elif has("learn"):
        kind = Fitted
    else:
        raise InputError(
            f"The method {name} must be a class with `learn`, a torch module with `losses`, or "
            "have learns=False."
        )
    if not has("write"):
        raise InputError(f"The method {name} must be a class with `write`.")
    return type(name, (kind,), {"added": added})


class Wrapper(Method):
    """What the three kinds share: the learner's settings, its reports and its checkpoint."""

    added: ClassVar[Addition]
    config_class = PluginConfig
    config: PluginConfig
    learner: Any
    quotes_reports = True

    @classmethod
    def defaults(cls, stored: Mapping[str, object]) -> TrialConfig:
        """Returns the default configuration, with an option for each argument of the class."""
        return cls.config_class(options=OpenSettings(values=tuple(defaults_of(cls.added).items())))

    def __init__(self, config: PluginConfig, vocabulary: object, backbone: Backbone) -> None:
        super().__init__()
        self.config = config
        self.backbone = backbone if config.image.frozen and self.learns else None
        self._name = f"The method {config.method}"

    def _new_learner(self) -> Any:
        with seeded(self.config.seed):
            return self.added.target(**self.config.options.flat())

    def needs(self, selection: Selection) -> Needs:
        return Needs(image_labels=self.learns, report_labels=self.learns)

    def _learn_at_once(self, data: TrainingData) -> None:
        with seeded(self.config.seed + 2**31):
            result = self.learner.learn(data)
        if inspect.isgenerator(result):
            raise InputError(
                f"{self._name} must yield nothing from `learn`. To take steps, give it `losses`."
            )

    def _modules_of_learner(self) -> list[nn.Module]:
        return [x for x in (self.learner, *vars(self.learner).values()) if isinstance(x, nn.Module)]

    def write(self, images: DataColumn) -> list[Written]:
        """Calls the learner's `write` on each batch, and checks for one text per image."""
        for module in self._modules_of_learner():
            module.eval()  # a checkpoint does not hold the mode
        written = []
        for batch in in_batches(images, self.config.generate.batch_size):
            if self.backbone and batch.dtype == np.uint8:
                pixels = torch.from_numpy(batch).to(self.backbone.mean.device)
                batch = self.backbone(pixels).half().cpu().numpy()
            reports = self._write_batch(batch)
            listed = list(reports) if isinstance(reports, list | tuple | np.ndarray) else []
            if len(listed) != len(batch) or not all(isinstance(text, str) for text in listed):
                raise InputError(
                    f"{self._name} must write a list with one string for each image. For "
                    f"{len(batch)} images it gave {repr(reports)[:80]}."
                )
            written += [Written(str(text), []) for text in listed]
        return written

    def _write_batch(self, images: NDArray) -> object:
        return self.learner.write(images)

    def _check_saving(self, data: TrainingData) -> None:
        """Raises InputError unless a saved and loaded copy writes the same reports.

        The saved copy writes the test reports, so it must be the model that has learned.
        """
        images = np.array(data.images[:CHECKED_IMAGES])
        copy = type(self)(self.config, None, self.backbone)
        try:
            copy.load_state_dict(self.state_dict())
            copy.to(next(self.parameters(), torch.empty(0)).device)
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
        backbone = self.backbone.state_dict(prefix="backbone.") if self.backbone else {}
        return backbone | saved_attributes(self.learner, self._name)

    def load_state_dict(self, state_dict: Mapping[str, Any], *_: Any, **__: Any) -> Any:
        if self.backbone:
            self.backbone.load_state_dict(under("backbone.", state_dict))
        load_attributes(self.learner, state_dict, self._name)


class Fitted(Wrapper, OneStepMethod):
    """Wraps a class that learns in one call of `learn(data)`."""

    def __init__(self, config: PluginConfig, vocabulary: object, backbone: Backbone) -> None:
        super().__init__(config, vocabulary, backbone)
        # Set through vars(), or a learner that is a module would be moved to the trial's device.
        vars(self)["learner"] = self._new_learner()

    def prepare(self, data: Prepared) -> TrainingData:
        return TrainingData(data, self.config)

    def fit(self, prepared: TrainingData) -> None:
        """Calls the learner's `learn`, and checks that the result can be saved and loaded."""
        self._learn_at_once(prepared)
        if self.config.pairs.share and "pairs" not in vars(prepared):
            raise InputError(f"{self._name} does not read data.pairs, so pairs.share must be 0.")
        self._check_saving(prepared)


class Stepwise(Wrapper, Network):
    """Wraps a module with `losses(batch)`, which the shared loop trains."""

    def __init__(self, config: PluginConfig, vocabulary: object, backbone: Backbone) -> None:
        super().__init__(config, vocabulary, backbone)
        self.learner = self._new_learner()
        for name, weight in self.learner.named_parameters():
            if name.startswith("_"):  # it is not saved, so it must not change
                weight.requires_grad_(False)

    def train(self, mode: bool = True) -> Self:
        """Sets the training mode. The modules that are not saved stay in evaluation mode."""
        super().train(mode)
        for name, module in self.learner.named_children():
            module.train(mode and not name.startswith("_"))
        return self

    def prepare(self, data: Prepared) -> dict[str, Stream]:
        self._data = TrainingData(data, self.config)
        images = {"images": data.images.inputs, "image_labels": data.images.labels}
        rows = np.arange(len(data.reports.texts))
        streams = {
            "images": Stream(images),
            "reports": Stream({"reports": rows, "report_labels": self._data.report_labels}),
        }
        if pairs := data.pairs:
            rows = np.arange(len(pairs.texts))
            streams[PAIRS] = Stream({"paired_images": pairs.inputs, "paired_reports": rows})
        return streams

    def stages(self) -> list[Stage]:
        config = self.config
        weights = [weight for weight in self.learner.parameters() if weight.requires_grad]
        if not weights:
            raise InputError(f"{self._name} has `losses`, but no weights to train.")
        stage = Stage(
            name="steps",
            epochs=config.train.epochs,
            streams=["images", "reports", *([PAIRS] if config.pairs.share else [])],
            losses=self._losses,
            objectives=[Objective(weights, config.train.learning_rate, {TOTAL: 1})],
        )
        return [stage]

    def _losses(self, batch: Batch) -> dict[str, Tensor]:
        """Calls the learner's `losses`, and adds their sum."""
        given: dict[str, Any] = {name: _as_input(x) for name, x in batch.items()}
        for name, texts in {
            "reports": self._data.reports,
            "paired_reports": self._data.pairs[1],
        }.items():
            if name in batch:
                given[name] = [texts[row] for row in batch[name].tolist()]
        with seeded(int(torch.randint(2**31, ()))):  # torch's state is saved, so this resumes too
            found = self.learner.losses(shown := StepBatch(given))
        if "paired_reports" in given and "paired_reports" not in shown._read:
            raise InputError(
                f"{self._name} does not read batch.paired_reports, so pairs.share must be 0."
            )
        losses = dict(found) if isinstance(found, Mapping) else {TOTAL: found}
        if not losses or any(not isinstance(x, Tensor) or x.ndim for x in losses.values()):
            raise InputError(
                f"{self._name} must give a tensor of one number from `losses`, or a dict of them."
            )
        if len(losses) > 1 and TOTAL in losses:
            raise InputError(
                f"{self._name} must leave out `{TOTAL}`: its losses are summed for it."
            )
        return losses | {TOTAL: torch.stack(list(losses.values())).sum()}

    def learn(self, prepared: Any, validate: Validate, state: LoopState) -> Iterator[Progress]:
        if hasattr(self.learner, "learn") and not (state.step or state.goes_on):
            self._learn_at_once(self._data)
        yield from train(self, prepared, self.config, validate, state)
        self._check_saving(self._data)

    @torch.no_grad()
    def _write_batch(self, images: NDArray) -> object:
        device = next(self.learner.parameters()).device
        with precision(device):
            return self.learner.write(_as_input(torch.from_numpy(images).to(device)))

    def go_on_from(self, tensors: Mapping[str, Tensor], known_tokens: int) -> None:
        try:
            self.load_state_dict(tensors)
        except RuntimeError as error:
            raise InputError(f"Its weights have another shape. {str(error)[:300]}") from error


def _as_input(x: Tensor) -> Tensor:
    """Widens cached features to fp32. Pixels stay bytes."""
    return x.float() if x.is_floating_point() else x


class Untrained(Wrapper, OneStepMethod):
    """Wraps a class that only writes, from images in full size. Nothing of it is saved."""

    config_class = UntrainedConfig
    learns = False
    quotes_reports = False

    @classmethod
    def check(cls, selection: Selection, config: TrialConfig) -> None:
        if config.pairs.share:
            raise InputError(f"{config.method} learns nothing, so pairs.share must be 0.")

    def fit(self, prepared: object) -> None:
        """Does nothing."""

    def write(self, images: DataColumn) -> list[Written]:
        if "learner" not in vars(self):  # only now, since it may load many gigabytes
            vars(self)["learner"] = self._new_learner()
            for module in self._modules_of_learner():
                module.to(default_device())
        return super().write(images)

    @torch.no_grad()
    def _write_batch(self, images: NDArray) -> object:
        return self.learner.write([Image.fromarray(one).convert("RGB") for one in images])

    def state_dict(self, *arguments: Any, **options: Any) -> Any:
        return {}

    def load_state_dict(self, state_dict: Mapping[str, Any], *_: Any, **__: Any) -> Any:
        """Does nothing."""
