"""Starts a Ray of our own that contacts nothing and listens on loopback alone.

This leans on private parts of Ray, which is why pyproject.toml pins its version. The sweep test
traces every socket call to show that it still holds.
"""

import logging
import os
import secrets
import signal
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from medcycle.harness.hardware import Hardware

ENVIRONMENT = {
    # Otherwise Ray finds its address by a socket towards public DNS, and binds every interface.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_AIR_NEW_OUTPUT": "0",  # the new output prints a banner even when told to be silent
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",  # the sweep closes its own records when interrupted
}
OBJECT_STORE_BYTES = 2**30  # it holds only the corpus's records; images are memory-mapped files


@contextmanager
def local_ray(hardware: Hardware) -> Iterator[Path]:
    """Yields a scratch folder that goes when Ray does."""
    # Ray's sockets lie in this folder, and a socket's path is limited to 107 bytes: not $TMPDIR.
    scratch = TemporaryDirectory(prefix="medcycle-", dir="/tmp", ignore_cleanup_errors=True)
    # The token keeps other users of this machine out. One of our own leaves ~/.ray alone.
    environment = ENVIRONMENT | {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
    with patch.dict(os.environ, environment), scratch as folder, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="ray")
        import ray
        from ray._private import node, ray_constants

        on_terminate = signal.getsignal(signal.SIGTERM)
        try:
            with (
                patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),  # if imported earlier
                # This process asks cloud metadata addresses, even with usage statistics off.
                patch.object(node.Node, "start_api_server"),
            ):
                ray.init(
                    address="local",
                    num_cpus=hardware.cores,
                    num_gpus=hardware.gpus,
                    object_store_memory=OBJECT_STORE_BYTES,
                    include_dashboard=False,
                    log_to_driver=False,
                    logging_level=logging.CRITICAL,
                    _temp_dir=folder,
                )
            signal.signal(signal.SIGTERM, on_terminate)  # Ray's own handler aborts the driver
            yield Path(folder)
        finally:
            ray.shutdown()
