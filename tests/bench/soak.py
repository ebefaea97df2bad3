#!/usr/bin/python3
"""Keeps one daemon busy with 64 publishers, a publisher that crashes over and over and 8 readers.

    tests/bench/soak.py [--minutes 15]

The daemon forwards to a second. Each minute it prints the memory and the store's size of both. It
fails if memory passes 256 MiB or keeps growing, if a store passes its cap, or if produced =
stored + dropped does not hold at the end.
"""
import argparse
import contextlib
import queue
import re
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from random import Random

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
from api import (CLOSE, EPOCH, Request, collector, inventory, kernels, profiler,  # noqa: E402
                 profiler_pb2, source_pb2)
from harness import Daemon, wait_until  # noqa: E402

CAP = 32 << 20
JOBS = 8
RANKS = 8
EVENTS = 512


def requests(job, rank, stop):
    """A batch each second, as the recorder sends them."""
    random = Random(rank)
    yield Request(open=source_pb2.Source(job=job, rank=rank, inventory=inventory(1)))
    number = 0
    while not stop.wait(random.uniform(0.5, 1.5)):
        number += 1
        now = time.time_ns() - EPOCH
        yield kernels(number, [now + i * 10**6 // 2 for i in range(EVENTS)],
                      duration_ns=[random.randrange(400_000) for _ in range(EVENTS)])
    yield CLOSE


def publish(daemon, job, rank, stop):
    *_, last = collector(daemon, "publish.sock").Publish(requests(job, rank, stop))
    return last.acknowledged * EVENTS


def crash_over_and_over(daemon, stop):
    while not stop.wait(0.5):
        pending = queue.Queue()
        pending.put(Request(open=source_pb2.Source(job="crashing", rank=0)))
        pending.put(kernels(1, [time.time_ns() - EPOCH]))
        call = collector(daemon, "publish.sock").Publish(iter(pending.get, None))
        next(call), next(call)
        call.cancel()
        pending.put(None)


def read(daemon, job, stop):
    stub, reads = profiler(daemon), 0
    while not stop.wait(10):
        recent = profiler_pb2.Target(job=job, last_ns=10 * 10**9)
        whole = profiler_pb2.Target(job=job)
        list(stub.GetTrace(profiler_pb2.GetTraceRequest(target=recent)))
        list(stub.Summarize(profiler_pb2.SummarizeRequest(target=recent if reads % 6 else whole)))
        reads += 1


def memory_mib(daemon, field):
    status = Path(f"/proc/{daemon.process.pid}/status").read_text()
    return int(re.search(rf"{field}:\s+(\d+)", status)[1]) / 1024


class Gauge:
    """Follows one daemon's memory and store."""

    def __init__(self, name, daemon):
        self.name, self.daemon, self.memory, self.sizes = name, daemon, [], []
        self.stub = profiler(daemon)

    def sample(self):
        self.memory.append(memory_mib(self.daemon, "VmRSS"))
        self.sizes.append(self.stub.GetStatus(profiler_pb2.GetStatusRequest()).stored_bytes)

    def since(self, first):
        return (f"{self.name} {max(self.memory[first:]):.0f} MiB of memory, "
                f"{max(self.sizes[first:]) / 2**20:.1f} on disk")

    def faults(self, jobs, produced):
        sources = [source for job in jobs
                   for source in self.stub.GetJob(profiler_pb2.GetJobRequest(job=job)).sources]
        stored = sum(source.stats.events for source in sources)
        dropped = sum(loss.count for source in sources for loss in source.losses)
        peak, third = memory_mib(self.daemon, "VmHWM"), len(self.memory) // 3
        print(f"{self.name}: {produced:,} produced, {stored:,} stored, {dropped:,} aged out; "
              f"peak {peak:.0f} MiB")
        grows = max(self.memory[-third:]) > 1.2 * max(self.memory[third:-third])
        return [f"{self.name}: {fault}" for fault, found in [
            ("events are unaccounted for", produced != stored + dropped),
            ("memory passed 256 MiB", peak > 256), ("memory keeps growing", grows),
            ("the store passed its cap", max(self.sizes) > CAP)] if found]


def soak(daemon, central, minutes):
    stop, gauges = threading.Event(), [Gauge("local", daemon), Gauge("central", central)]
    jobs = [f"job-{number}" for number in range(JOBS)]
    with ThreadPoolExecutor(JOBS * (RANKS + 1) + 1) as pool:
        publishers = [pool.submit(publish, daemon, job, rank, stop)
                      for job in jobs for rank in range(RANKS)]
        others = [pool.submit(read, daemon, job, stop) for job in jobs]
        others.append(pool.submit(crash_over_and_over, daemon, stop))
        try:
            start = time.monotonic()
            for minute in range(1, minutes + 1):
                first = len(gauges[0].memory)
                while first == len(gauges[0].memory) or time.monotonic() < start + 60 * minute:
                    time.sleep(2)
                    for gauge in gauges:
                        gauge.sample()
                print(f"minute {minute}:", "; ".join(g.since(first) for g in gauges), flush=True)
        finally:
            stop.set()
    for task in others:
        task.result()
    wait_until(lambda: central.json("status")["live_sources"] == 0)
    produced = sum(task.result() for task in publishers)
    return [fault for gauge in gauges for fault in gauge.faults(jobs, produced)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=15)
    minutes = parser.parse_args().minutes
    with contextlib.ExitStack() as stack:
        def start(*flags):
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            daemon = Daemon(folder, "--max-bytes", CAP, *flags).start()
            stack.callback(daemon.stop)
            return daemon

        central = start()
        faults = soak(start("--forward", central.address), central, minutes)
    sys.exit("\n".join(faults) or 0)


if __name__ == "__main__":
    main()
