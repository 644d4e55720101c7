"""What is serial in each stage of a fit, and the bound that follows for many cores.

On two threads, work that takes `wall` seconds and `cpu` seconds of processor time has one core
working alone for 2 * wall - cpu.
"""

import math
import os
import sys
import time
from collections import defaultdict
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from statistics import median
from unittest.mock import patch

from .libraries import Sapwood
from .probes import gil_share

#: The functions of sapwood that make up each stage. None calls another.
STAGES = {
    "reading": ["read_training"],
    "ranking": ["rank_table"],
    "growth": ["grow_forest"],
    "out of bag": ["score_out_of_bag", "fit_quantiles"],
    "digest": ["digest_rows"],
    "search": ["tune"],
}
#: Each call is one run of boosting, which a small table does not share among threads.
CHAINS = ["run_trial", "grow_chain"]
CORES = [16, 64]


def timed(function, *arguments, **options):
    """The result, and the wall and CPU time."""
    start, cpu_start = time.perf_counter(), time.process_time()
    result = function(*arguments, **options)
    return result, time.perf_counter() - start, time.process_time() - cpu_start


@contextmanager
def timing(names):
    """The wall and CPU time of each call, by function, of sapwood's functions of these names."""
    calls = defaultdict(list)

    def watched(name, function):
        def call(*arguments, **options):
            result, *times = timed(function, *arguments, **options)
            calls[name].append(times)
            return result

        return call

    modules = [module for key, module in sys.modules.items() if key.startswith("sapwood.")]
    with ExitStack() as stack:
        for name in names:
            users = [module for module in modules if name in vars(module)]
            if not users:
                raise LookupError(f"sapwood has no function {name}")
            for module in users:
                stack.enter_context(patch.object(module, name, watched(name, vars(module)[name])))
        yield calls


def alone(wall, cpu):
    return max(2 * wall - cpu, 0)


def bound(cores, serial, gil, chains, growth, n_trees):
    """Amdahl's law, from shares of the work. Trees come in whole rounds, and no fit is shorter than
    its time with the GIL or its longest chains."""
    growing = growth * math.ceil(n_trees / cores) / n_trees
    return 1 / max(serial + growing + (1 - serial - growth) / cores, gil, serial + chains)


class StagedFit(Sapwood):
    """Each step gives a value for each of its table's columns. They run in this order."""

    def __init__(self, case, data):
        super().__init__(case, data)
        self.fits = []

    def serial_shares(self):
        self.model = None
        self.estimator()  # It imports the functions that are to be timed.
        with timing([*(name for names in STAGES.values() for name in names), *CHAINS]) as calls:
            kernel_start = os.times().system
            _, wall, cpu = timed(self.train)
            kernel = os.times().system - kernel_start
        shares = {
            stage: sum(alone(*times) for name in names for times in calls[name]) / cpu
            for stage, names in STAGES.items()
            if any(calls[name] for name in names)
        }
        serial = alone(wall, cpu) / cpu
        shares |= {"the rest": max(serial - sum(shares.values()), 0), "whole fit": serial}
        growth = sum(c - alone(w, c) for w, c in calls["grow_forest"]) / cpu
        chains = sum(max((w for w, _ in calls[name]), default=0) for name in CHAINS) / cpu
        # While one chain outlasts the others, the search is serial. That must not count twice.
        serial -= min(shares.get("search", 0), chains)
        self.fits.append((serial, wall, cpu, kernel, growth, chains))
        # The median, as one of the first calls also prepares the trees for large batches.
        calls = [timed(self.answer, self.data.X_test)[1:] for _ in range(5)]
        shares["prediction"] = median(alone(wall, cpu) / cpu for wall, cpu in calls)
        return {stage: 100 * share for stage, share in shares.items()}

    def median_fit(self):
        return sorted(self.fits)[len(self.fits) // 2]

    def contention(self):
        _, wall, cpu, *_ = self.median_fit()
        self.gil = gil_share(self.train, duration=1.5) * wall / cpu
        single = Sapwood(replace(self.case, threads=1), self.data)
        kernel = sum(fit[3] for fit in self.fits) / sum(fit[2] for fit in self.fits)
        return {
            "holding the GIL": 100 * self.gil,
            "in the kernel": 100 * kernel,
            "CPU time, of that on one thread": 100 * cpu / timed(single.train)[2],
        }

    def speed_up(self):
        serial, *_, growth, chains = self.median_fit()
        shares = serial, self.gil, chains, growth
        return {f"{n} cores": bound(n, *shares, self.case.trees) for n in CORES}
