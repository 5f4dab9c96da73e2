"""A device to train on: a CUDA one where there is one, and else the CPU.

One job uses a device, whichever basin it is for. The lock is the operating system's, so a killed run frees it.
"""

import math
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

TRAININGS_AT_ONCE = "WQ_TRAININGS_AT_ONCE"  # `wq worker` sets it to its concurrency

ClaimDevice = Callable[[], AbstractContextManager[str]]


@contextmanager
def claim_device(lock_folder: str | None = None) -> Iterator[str]:
    """Waits for a device, and yields its name for torch. More jobs at once than devices share them evenly."""
    import torch

    folder, devices = Path(lock_folder or tempfile.gettempdir()), _devices()
    shares = math.ceil(int(os.environ.get(TRAININGS_AT_ONCE, 1)) / len(devices))
    locks = [
        (device, FileLock(folder / f"wq-pipeline-{identity}-{share}.lock", mode=0o666))
        for share in range(shares)
        for device, identity in devices.items()
    ]
    while True:
        for device, lock in locks:
            try:
                lock.acquire(blocking=False)
            except Timeout:
                continue
            try:
                yield device
                return
            finally:
                torch.cuda.empty_cache()  # the process may live on, and the next job be another's
                lock.release()
        time.sleep(0.2)


def _devices() -> dict[str, str]:
    """By torch's name, which depends on CUDA_VISIBLE_DEVICES, the name that every process agrees on."""
    import torch

    gpus = range(torch.cuda.device_count() if torch.cuda.is_available() else 0)
    return {f"cuda:{n}": str(torch.cuda.get_device_properties(n).uuid) for n in gpus} or {"cpu": "cpu"}
