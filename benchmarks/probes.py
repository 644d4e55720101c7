"""How time, memory and use of the GIL are measured."""

import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path


def seconds(function, *arguments, **options):
    """The time of one call. Calls that are too short to time alone are averaged over 20 ms."""
    start, calls, elapsed = time.perf_counter(), 0, 0
    while elapsed < 0.02:
        function(*arguments, **options)
        calls, elapsed = calls + 1, time.perf_counter() - start
    return elapsed / calls


class PeakMemory:
    """How far the resident memory rose within a block. `bytes` is None except on Linux."""

    bytes = None

    def __enter__(self):
        if sys.platform == "linux":
            Path("/proc/self/clear_refs").write_text("5")  # Sets the peak to the present size.
            self.start = self.peak()
        return self

    def __exit__(self, *error):
        if sys.platform == "linux":
            self.bytes = self.peak() - self.start

    def peak(self):
        return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def gil_share(function, rate=1000, duration=3):
    """The share of its time in which `function` holds the GIL, sampled by py-spy."""
    command = f"py-spy record --gil --nonblocking --format raw --output samples --rate {rate}"
    command = [*command.split(), "--pid", str(os.getpid())]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as spy:
        if "Sampling" not in spy.stdout.readline():
            raise RuntimeError("py-spy could not sample this process")
        start = time.perf_counter()
        while (elapsed := time.perf_counter() - start) < duration:
            function()
        spy.send_signal(signal.SIGINT)
        # An error is a sample in which the stack changed as it was read, so the GIL was held.
        counts = re.search(r"Samples: (\d+) Errors: (\d+)", spy.stdout.read())
    return (int(counts[1]) + int(counts[2])) / (rate * elapsed)
