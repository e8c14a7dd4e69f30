"""What a trial uses of its node, under the names that MLflow's "System metrics" tab shows.

MLflow's own monitor watches the process that opened the run, which is the driver.
"""

import socket
import time
from contextlib import suppress

import psutil
import torch

EVERY_SECONDS = 10


class SystemMetrics:
    """Samples this process's use of CPU, memory and GPU."""

    def __init__(self, device: torch.device) -> None:
        self._cuda = device.type == "cuda"
        self._process = psutil.Process()
        self._due = 0.0
        card = torch.cuda.get_device_name(device) if self._cuda else "CPU"
        self.device_name = f"{card} on {socket.gethostname()}"
        self._process.cpu_percent()  # it measures from one call to the next

    def sample(self) -> dict[str, float]:
        """Returns the current usage, or nothing if the last sample is recent."""
        if time.monotonic() < self._due:
            return {}
        self._due = time.monotonic() + EVERY_SECONDS
        metrics = {
            "cpu_utilization_percentage": self._process.cpu_percent(),
            "system_memory_usage_megabytes": self._process.memory_info().rss / 1e6,
        }
        if self._cuda:
            metrics["gpu_0_memory_usage_megabytes"] = torch.cuda.memory_reserved() / 1e6
            with suppress(Exception):  # nvidia-ml-py is absent, or refuses: a MIG slice has no load
                metrics["gpu_0_utilization_percentage"] = float(torch.cuda.utilization())
        return metrics
