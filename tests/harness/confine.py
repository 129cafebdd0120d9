"""Limits on a test's time. They count CPU time, so that a busy machine fails nothing."""

from __future__ import annotations

import math
import resource
import signal
import time

# Seconds by the wall clock. This only ends a deadlock, which takes no CPU time.
BACKSTOP = 1800


def limit_cpu_time(seconds: int) -> None:
    """SIGXCPU ends this process after so many more seconds. Each of its children inherits a limit of its own."""
    hard = resource.getrlimit(resource.RLIMIT_CPU)[1]
    soft = math.ceil(time.process_time()) + seconds
    resource.setrlimit(resource.RLIMIT_CPU, (soft if hard == resource.RLIM_INFINITY else min(soft, hard), hard))


def confine(seconds: int) -> None:
    """Both limits, for a process that runs one case."""
    limit_cpu_time(seconds)
    signal.alarm(max(BACKSTOP, 10 * seconds))
