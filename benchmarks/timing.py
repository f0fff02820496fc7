"""Timing calls and commands, and spelling the results."""

import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

LOOKALIKE = Path(sys.executable).with_name("lookalike")
SCRIPTS = Path(__file__).with_name("scripts")


def side_by_side(*calls, rounds=5):
    """Return each call's median seconds. They take turns, after one round to warm up."""
    times = [[] for _ in calls]
    for _ in range(rounds + 1):
        for call, taken in zip(calls, times, strict=True):
            start = time.perf_counter()
            call()
            taken.append(time.perf_counter() - start)
    return [statistics.median(taken[1:]) for taken in times]


def timed(call):
    """Return the seconds of one call, and its result."""
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result


@dataclass
class Run:
    seconds: float
    cpu_seconds: float
    megabytes: float
    """The peak resident memory of its largest process, mapped files included."""
    output: str


def command(*words):
    """Run a whole process, which has to succeed."""
    measured = [sys.executable, SCRIPTS / "measure.py", *map(str, words)]
    output, _, figures = subprocess.check_output(measured, text=True).rpartition("\n")
    return Run(*map(float, figures.split()), output)


def lookalike(*words):
    return command(LOOKALIKE, *words)


def script(name, *words):
    return command(sys.executable, SCRIPTS / f"{name}.py", *words)


def rounded(number):
    return f"{number:,.0f}" if number >= 100 else f"{number:.{1 if number >= 10 else 2}f}"


def spelt(seconds):
    if seconds >= 1:
        return f"{rounded(seconds)} s"
    return f"{rounded(seconds * 1e3)} ms" if seconds >= 1e-3 else f"{rounded(seconds * 1e6)} µs"


def times(ratio):
    return f"{rounded(ratio)}×"
