"""Measures the speed of the paper's model, and prints each figure beside its floor and target.

    python -m benchmarks [--quick] [--json]

It exits with 1 if a target is missed. With --quick it needs only torch, torchvision, safetensors
and numpy. Each module beside this one says how its figures are measured.
"""

import argparse
import json
import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass

import torch

from benchmarks import arithmetic, step_time


@dataclass(frozen=True)
class Row:
    """One figure of the report: its title, the least it could be, and its target."""

    title: str
    floor: str | float  # the name of a measured figure, or the ideal
    target: float | None = None
    at_least: bool = False

    def holds(self, value: float) -> bool:
        """Returns whether a measured value meets the target, if there is one."""
        if self.target is None:
            return True
        return value >= self.target if self.at_least else value <= self.target


TRAIN, GENERATE = "train_backbone_gflop", "generate_backbone_gflop"
ROWS = {
    "train_gflop_per_sample": Row("Training step, GFLOP per sample", TRAIN, 65),
    "train_gflop_real_lengths": Row("  at IU X-ray's report lengths", TRAIN),
    "train_gflop_real_lengths_one_bucket": Row("  at those lengths, without buckets", TRAIN),
    "medrat_gflop_per_sample": Row("  of MedRAT, which sees each image twice", TRAIN),
    "r2gen_cmn_gflop_per_sample": Row("  of R2Gen-CMN", TRAIN),
    "generate_gflop_per_image": Row(
        "Beam-3 generation of 100 tokens, GFLOP per image", GENERATE, 23
    ),
    "waits_per_step": Row("Waits for the device per step", 0, 0),
    "step_over_backbone": Row("Step time over the bare ResNet-101's", 1, 1.5),
    "gpu_busy": Row("Share of the time that the GPU is busy", 1, 0.9, at_least=True),
    "peak_gigabytes": Row("Peak GPU memory at batch 128, GB", "", 40),
    "projected_hours": Row("Projected hours for 15 epochs of 224,316 images", ""),
    "loader_images_per_second": Row(
        "Images a second from a cold 14.7 GB cache", "sequential_images_per_second", 2400, True
    ),
    "sweep_over_pool": Row("A sweep of eight trials over a process pool", 1, 1.15),
}


def measurements(quick: bool) -> Iterator[dict[str, float]]:
    """Runs each benchmark that this machine allows, and yields its figures by name."""
    yield arithmetic.training()
    yield arithmetic.other_methods()
    yield arithmetic.generation()
    if torch.cuda.is_available():
        yield step_time.on_gpu()
        torch.cuda.empty_cache()
    else:
        yield {"waits_per_step": arithmetic.waits_without_a_gpu(arithmetic.paper_step())}
        yield step_time.on_cpu()
    if not quick:
        from benchmarks import loader, sweep_time

        yield loader.measure()
        yield sweep_time.measure()


def line(row: Row, value: float, figures: dict[str, float]) -> str:
    """Formats one figure with its floor, its target and whether the target holds."""
    floor = figures.get(row.floor) if isinstance(row.floor, str) else row.floor
    cells = f"{row.title:52}{value:9.2f}{'' if floor is None else f'{floor:.2f}':>9}"
    if row.target is None:
        return cells
    verdict = "holds" if row.holds(value) else "MISSED"
    return f"{cells}  {'>=' if row.at_least else '<='} {row.target:<6g}{verdict}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true", help="leave out the loader and the sweep")
    parser.add_argument("--json", action="store_true", help="print every figure as JSON")
    flags = parser.parse_args()
    gpu = torch.cuda.is_available()
    text = sys.stderr if flags.json else sys.stdout
    device = torch.cuda.get_device_name() if gpu else f"CPU, {os.cpu_count()} cores"
    print(f"{f'{device}; torch {torch.__version__}':52} Measured    Floor  Target", file=text)
    figures: dict[str, float] = {}
    for found in measurements(flags.quick):
        figures |= found
        for name in (name for name in ROWS if name in found):
            print(line(ROWS[name], found[name], figures), file=text, flush=True)
    if absent := [row.title for name, row in ROWS.items() if name not in figures]:
        print("Not measured here:", *absent, sep="\n  ", file=text)
    if not gpu:
        print("The waits were counted on torch's meta device, not on a GPU.", file=text)
    missed = [name for name in ROWS if name in figures and not ROWS[name].holds(figures[name])]
    if flags.json:
        print(json.dumps({"device": device, **figures, "missed": missed}, indent=2))
    sys.exit(bool(missed))


if __name__ == "__main__":
    main()
