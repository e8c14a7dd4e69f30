"""The one training loop. It yields its progress; whoever iterates it records that."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

import torch
from torch import Tensor

from medcycle.model.config.trial import TrainSettings, TrialConfig
from medcycle.model.data.streams import Stream, epoch_batches, steps_per_epoch
from medcycle.model.networks.devices import precision, without_subnormals
from medcycle.model.training.acceleration import accelerate, prefetch
from medcycle.model.training.loop_state import LoopState
from medcycle.model.training.stages import Batch, Network, Objective, Stage

WARMUP_SHARE = 0.05
CACHED_WEIGHTS = 5_000_000  # more do not stay in a CPU's caches, so fusing Adam pays there too


@dataclass(frozen=True, kw_only=True)
class Progress:
    """What the loop yields: where it stands, its losses and any validation scores."""

    stage: str
    epoch: int  # epochs and steps count from 1, and on through the stages
    step: int
    total_steps: int
    stage_epoch: int = 1  # the epoch within this stage
    losses: Mapping[str, float]  # unweighted means since the last yield
    validation: Mapping[str, float] | None  # of the weights as they are at this yield


def train(
    network: Network,
    streams: Mapping[str, Stream],
    config: TrialConfig,
    validate: Callable[[], Mapping[str, float]],
    state: LoopState | None = None,
) -> Iterator[Progress]:
    """Trains a network through its stages, and yields its progress. Only the last stage validates.

    At each yield, `state` and the network are all that a later call needs to go on from there.
    Raises FloatingPointError if a loss is not finite.
    """
    settings = config.train
    device = next(network.parameters()).device
    state = state or LoopState()
    accelerate(network, config)
    stages = state.remaining(network.stages())
    sources = [{name: streams[name] for name in stage.streams} for stage in stages]
    lengths = [steps_per_epoch(source, settings.batch_size) for source in sources]
    total = sum(stage.epochs * length for stage, length in zip(stages, lengths, strict=True))
    steps_before = epochs_before = 0
    for stage, source, length in zip(stages, sources, lengths, strict=True):
        stage_steps = stage.epochs * length
        recent = []  # the losses since the last yield
        if state.step < steps_before + stage_steps:
            optimisers = [adam(objective, settings) for objective in stage.objectives]
            state.enter(optimisers, device, midway=state.step > steps_before)
        done = state.step - steps_before  # steps of this stage
        while done < stage_steps:
            epoch = epochs_before + done // length + 1
            network.train()
            for batch in prefetch(epoch_batches(source, config, epoch, done % length), device):
                rate = _schedule(settings, done, stage_steps) * stage.decay(done, done // length)
                recent.append(train_step(stage, state.optimisers, batch, rate))
                state.step += 1
                done += 1
                pause = done == stage_steps or done % (length * settings.validate_every) == 0
                if pause or state.step % settings.log_every == 0:
                    yield Progress(
                        stage=stage.name,
                        epoch=epoch,
                        step=state.step,
                        total_steps=total,
                        stage_epoch=epoch - epochs_before,
                        losses=_finite_means(recent, state.step),
                        validation=validate() if pause and stage is stages[-1] else None,
                    )
                    recent.clear()
        steps_before += stage_steps
        epochs_before += stage.epochs


@without_subnormals()
def train_step(
    stage: Stage, optimisers: list[torch.optim.Optimizer], batch: Batch, rate: float = 1.0
) -> dict[str, Tensor]:
    """Trains on one batch, and returns its unweighted losses.

    After one forward pass, each objective's weighted sum of losses is differentiated for that
    objective's own parameters alone. `rate` multiplies every learning rate.
    """
    with precision(stage.objectives[0].parameters[0].device):
        losses = stage.losses(batch)
    # Objectives that differ only in their learning rate share a backward pass.
    for weights, group in groupby(stage.objectives, lambda objective: objective.weights):
        alike = list(group)
        total = torch.stack([weight * losses[name] for name, weight in weights.items()])
        moved = [parameter for objective in alike for parameter in objective.parameters]
        total.sum().backward(inputs=moved, retain_graph=alike[-1] is not stage.objectives[-1])
    # The optimisers step last, since they change weights that the backward passes above read.
    for objective, optimiser in zip(stage.objectives, optimisers, strict=True):
        optimiser.param_groups[0]["lr"] = rate * objective.learning_rate
        optimiser.step()
        optimiser.zero_grad()
    return {name: loss.detach() for name, loss in losses.items()}


def adam(objective: Objective, settings: TrainSettings) -> torch.optim.Optimizer:
    first = objective.parameters[0]
    size = sum(x.numel() for x in objective.parameters)
    fused = first.is_cuda or (first.is_cpu and size > CACHED_WEIGHTS)
    optimiser = torch.optim.Adam(
        objective.parameters,
        lr=objective.learning_rate,
        betas=(settings.beta1, settings.beta2),
        eps=settings.epsilon,
        weight_decay=settings.weight_decay,
        amsgrad=settings.amsgrad,
        fused=fused,
        foreach=not fused,
    )
    if first.is_cpu:
        # Each step would ask the GPU whether it is capturing a graph, and so open a context on it.
        vars(optimiser)["_accelerator_graph_capture_health_check"] = lambda: None
    return optimiser


def _schedule(settings: TrainSettings, done: int, total: int) -> float:
    """Returns the factor on the learning rate after `done` of a stage's `total` steps."""
    if settings.schedule == "constant":
        return 1.0
    warmup = min(1.0, (done + 1) / (WARMUP_SHARE * total))
    return warmup * (1 + math.cos(math.pi * done / total)) / 2


def _finite_means(recent: Sequence[Mapping[str, Tensor]], step: int) -> dict[str, float]:
    """Averages each loss over these steps. Raises FloatingPointError if a mean is not finite."""
    table = torch.stack([torch.stack(list(losses.values())) for losses in recent])
    means = dict(zip(recent[0], table.mean(dim=0).tolist(), strict=True))
    for name, mean in means.items():
        if not math.isfinite(mean):
            raise FloatingPointError(f"L_{name} is {mean} by step {step}")
    return means
