"""How busy other programs keep our cores. The peers' threads meet at spinning barriers, so any load flatters us."""

import os
import time
from pathlib import Path

DISTURBING_CORES = 0.15


def seconds_used_by_others(our_pids: list[int]) -> float:
    cores = {f"cpu{core}" for core in os.sched_getaffinity(0)}
    ticks = 0
    for name, *counts in map(str.split, Path("/proc/stat").read_text().splitlines()):
        if name in cores:
            ticks += sum(map(int, counts[:3]))  # user, nice and system time
    for pid in our_pids:
        after_name = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        ticks -= sum(map(int, after_name[11:15]))  # user and system time, its own and its children's
    return ticks / os.sysconf("SC_CLK_TCK")


class OtherLoad:
    def __init__(self, worker_pids: list[int]) -> None:
        self._pids = [os.getpid(), *worker_pids]
        self._start = time.monotonic()
        self._used = seconds_used_by_others(self._pids)

    def cores(self) -> float:
        """The mean number of cores that others have used since this was made."""
        return max(0.0, (seconds_used_by_others(self._pids) - self._used) / (time.monotonic() - self._start))
