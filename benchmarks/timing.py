"""What the benchmarks share. Each ``bench_*.py`` has a ``run()`` that yields `Row` objects."""

import os
import sys
import time
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Row:
    """Our time for a job, beside a peer or a stated baseline from the same run."""

    job: str
    seconds: float
    baseline: str
    baseline_seconds: float

    def __str__(self):
        ratio = self.baseline_seconds / self.seconds
        times = f"{self.seconds:.3g} s | {self.baseline} | {self.baseline_seconds:.3g} s"
        return f"| {self.job} | {times} | {ratio:.{1 if ratio >= 0.5 else 2}f}× |"


def best_time(job, repeats=3):
    """The shortest of `repeats` runs of ``job()``, in seconds."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def real_data():
    """The folder of real images."""
    folder = os.environ.get("VIRTUAL_HISTOLOGY_DATA")
    return Path(folder or sys.exit("Set VIRTUAL_HISTOLOGY_DATA to the folder of real images."))
