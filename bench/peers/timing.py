"""How one round of a peer's expression is timed. timing.c and trial.c do the same for ndengine."""

import timeit
from collections.abc import Callable
from typing import Any

WARM_UP_SECONDS = 0.01
ROUND_SECONDS = 0.06
GPU_CALLS_PER_WAIT = 16
QUEUED_CALLS_PER_WAIT = 256


def compile_loop(expression: str, names: dict[str, Any]) -> timeit.Timer:
    """The expression sits in the loop itself, on local variables, so no call or look-up counts against it."""
    setup = "; ".join(f"{name} = names[{name!r}]" for name in names)
    return timeit.Timer(expression, setup, globals={"names": names})


def time_round(mean_seconds: Callable[[int], float]) -> float:
    count = 1
    while (seconds := mean_seconds(count)) * count < WARM_UP_SECONDS:
        count *= 2
    return mean_seconds(int(ROUND_SECONDS / seconds) + 1)


def time_on_cpu(loop: timeit.Timer) -> float:
    return time_round(lambda count: loop.timeit(count) / count)


def time_on_gpu(loop: timeit.Timer, synchronize: Callable[[], None], host_only: bool) -> float:
    calls = QUEUED_CALLS_PER_WAIT if host_only else GPU_CALLS_PER_WAIT

    def time_group() -> float:
        start = timeit.default_timer()
        queueing = loop.timeit(calls)
        synchronize()
        return queueing if host_only else timeit.default_timer() - start

    synchronize()
    return time_round(lambda count: sum(time_group() for _ in range(count)) / count) / calls
