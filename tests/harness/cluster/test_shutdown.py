import subprocess
import sys

from tests.isolation import as_a_user, only_loopback

# Between the end of Ray's core worker and Ray noting that, another thread may start a collection.
SCRIPT = """
from medcycle.harness.cluster import _local
from medcycle.harness.hardware import Machine

class Busy:
    def __init__(self, worker):
        self.worker = worker
    def __getattr__(self, name):
        return getattr(self.worker, name)
    def shutdown_driver(self):
        self.worker.shutdown_driver()
        cycles.clear()
        [[] for _ in range(2_000_000)]

with _local(Machine(1, 0)):
    import ray
    cycles = [[ray.put(1)]]
    cycles[0].append(cycles[0])
    state = ray._private.worker.global_worker
    state.core_worker = Busy(state.core_worker)
print("alive")
"""


def test_garbage_that_is_collected_while_ray_stops_does_not_end_the_process():
    command = [*only_loopback(), sys.executable, "-c", SCRIPT]
    done = subprocess.run(command, env=as_a_user(), capture_output=True, text=True)
    assert done.stdout.strip() == "alive", done.stderr
