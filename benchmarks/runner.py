"""Measure a case. Each library has a process of its own, and they take turns.

So no library meets another's thread pool or freed memory, and a slow peer can be stopped.
"""

import multiprocessing
import os
import statistics
import tempfile
import time
import warnings
from contextlib import ExitStack
from dataclasses import replace

import numpy as np

from .libraries import LIBRARIES, Unsupported

# A timed step is repeated up to this often, until a library has spent this long on it.
ROUNDS, SECONDS = 9, 1.0
#: A peer that takes this many times as long as the fastest peer at first has no more turns.
OUTPACED = 2.5
#: In seconds, before each turn. Snap ML's threads spin for 7 ms after its call has returned.
REST = 0.015
#: Long steps that are repeated all the same, as they vary much.
FEWEST_ROUNDS = {"read_time": 5, "serial_shares": 3}
#: The steps that need no fitted model.
SELF_CONTAINED = {"pruning_path", "importances", "cross_validate", "command", "gil", "idle"}
SELF_CONTAINED |= {"read_time", "stump_memory", "predict_memory", "work"}
SELF_CONTAINED |= {"serial_shares", "contention", "speed_up"}

PROCESSES = multiprocessing.get_context("spawn" if os.name == "nt" else "forkserver")


def import_once(libraries):
    """Have the process that workers are forked from import these, which takes seconds."""
    modules = {
        "sapwood": ["sapwood.forest", "sapwood.tree"],
        "scikit-learn": ["sklearn.ensemble"],
        "intelex": ["sklearnex.ensemble"],
        "ydf": ["ydf"],
        "snapml": ["snapml"],
    }
    if os.name != "nt":
        names = [name for library in libraries for name in modules.get(library, [])]
        PROCESSES.set_forkserver_preload([__name__, *names])


def serve(pipe, folder, kind, case, data):
    """Answer each step's name with its value, and with the reason if there can be none."""
    os.chdir(folder)
    warnings.simplefilter("ignore")
    subject = kind(case, data)
    while True:
        step = getattr(subject, pipe.recv(), lambda: None)
        try:
            pipe.send((step(), None))
        except Unsupported:
            pipe.send((None, "not offered"))
        except Exception as error:
            pipe.send((None, f"{type(error).__name__}: {error}".splitlines()[0][:160]))


class Worker:
    """A library at work on a case. After a `failure`, every step gives None."""

    def __init__(self, stack, kind, case, data, patience=None):
        self.patience, self.failure = patience, None
        self.pipe, far_end = PROCESSES.Pipe()
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        self.process = PROCESSES.Process(target=serve, args=(far_end, folder, kind, case, data))
        self.process.start()
        far_end.close()
        stack.callback(self.stop)

    def stop(self):
        self.process.kill()
        self.process.join()

    def ask(self, step):
        if self.failure:
            return None
        value = None
        try:
            self.pipe.send(step)
            if self.pipe.poll(self.patience):
                value, self.failure = self.pipe.recv()
            else:
                self.failure = f"stopped after {self.patience} s"
        except (EOFError, ConnectionError):
            self.failure = "its process died"
        if self.failure:
            self.stop()
        return value


def ask_all(workers, step):
    answers = {name: worker.ask(step) for name, worker in workers.items()}
    return {name: answer for name, answer in answers.items() if answer is not None}


def take_turns(workers, step, rounds, peers):
    """The median of each worker's times."""
    times, spent = {}, dict.fromkeys(workers, 0.0)
    for turn in range(rounds):
        if turn == 1:
            first = {name: times[name][0] for name in peers if name in times}
            slow = [name for name in first if first[name] > OUTPACED * min(first.values())]
            workers = {name: worker for name, worker in workers.items() if name not in slow}
        for name, worker in workers.items():
            if spent[name] < SECONDS or turn < FEWEST_ROUNDS.get(step, 0):
                time.sleep(REST)
                start = time.perf_counter()
                if (value := worker.ask(step)) is not None:
                    times.setdefault(name, []).append(value)
                spent[name] += time.perf_counter() - start
    return {name: median(values) for name, values in times.items()}


def median(values):
    if isinstance(values[0], dict):
        return {key: median([value[key] for value in values]) for key in values[0]}
    return statistics.median(values)


def paired_scores(row_scores):
    """Mean scores, and the standard error of the difference between two, paired by row."""
    result = {"values": {name: float(rows.mean()) for name, rows in row_scores.items()}}
    if len(row_scores) == 2:
        difference = np.subtract(*row_scores.values())
        result["error"] = float(difference.std(ddof=1) / len(difference) ** 0.5)
    return result


def measure(suite, case, peers, prepare, rounds):
    """One result for each of the suite's tables. `prepare` gives the data of a case."""
    with ExitStack() as stack:
        workers = {}
        for name, changes in suite.variants.items():
            variant = replace(case, **changes)
            workers[name] = Worker(
                stack, suite.subject or LIBRARIES["sapwood"], variant, prepare(variant)
            )
        peer_case = replace(case, form=case.peer_form or case.form)
        for name in peers:
            workers[name] = Worker(
                stack, LIBRARIES[name], peer_case, prepare(peer_case), suite.patience
            )
        ask_all(workers, "warm_up")

        steps = {table.step for table in suite.tables}
        fit_times, scores = {}, {}
        if steps - SELF_CONTAINED:
            fit_times = take_turns(workers, "fit", rounds if "fit" in steps else 1, peers)
            scores = ask_all(workers, "score")  # This is also the warm-up for prediction.
        if suite.same_trees:
            leaves = list(ask_all(workers, "leaves").values())
            if not all(np.array_equal(leaves[0], other) for other in leaves):
                next(iter(workers.values())).failure = "the trees differ"

        results = []
        for table in suite.tables:
            if table.unit == "score":
                result = paired_scores(ask_all(workers, table.step))
            elif table.step == "fit":
                result = {"values": fit_times, "scores": scores}
            else:
                repeats = rounds if table.unit == "s" or table.step in FEWEST_ROUNDS else 1
                result = {"values": take_turns(workers, table.step, repeats, peers)}
            if table.by_key:
                result["values"] = result["values"].get("sapwood", {})
            failures = {name: worker.failure for name, worker in workers.items() if worker.failure}
            results.append(result | {"failures": failures})
        return results
