#!/usr/bin/env python3
"""Keeps one daemon busy with 64 publishers, a publisher that crashes over and over and 8 readers.

    tests/bench/soak.py [--minutes 15]

Prints the daemon's memory and the store's size each minute. Fails if memory passes 256 MiB or keeps
growing, if the store passes its cap, or if produced = stored + dropped does not hold at the end.
"""
import argparse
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
from harness import Daemon  # noqa: E402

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


def soak(daemon, minutes):
    stop, memory, sizes = threading.Event(), [], []
    jobs = [f"job-{number}" for number in range(JOBS)]
    with ThreadPoolExecutor(JOBS * (RANKS + 1) + 1) as pool:
        publishers = [pool.submit(publish, daemon, job, rank, stop)
                      for job in jobs for rank in range(RANKS)]
        others = [pool.submit(read, daemon, job, stop) for job in jobs]
        others.append(pool.submit(crash_over_and_over, daemon, stop))
        try:
            for tick in range(1, 12 * minutes + 1):
                time.sleep(5)
                memory.append(memory_mib(daemon, "VmRSS"))
                sizes.append(daemon.json("status")["stored_bytes"])
                if tick % 12 == 0:
                    print(f"minute {tick // 12}: at most {max(memory[-12:]):.0f} MiB of memory, "
                          f"{max(sizes[-12:]) / 2**20:.1f} MiB on disk", flush=True)
        finally:
            stop.set()
    for task in others:
        task.result()
    sources = [source for job in jobs
               for source in profiler(daemon).GetJob(profiler_pb2.GetJobRequest(job=job)).sources]
    produced = sum(task.result() for task in publishers)
    stored = sum(source.stats.events for source in sources)
    dropped = sum(loss.count for source in sources for loss in source.losses)
    peak, third = memory_mib(daemon, "VmHWM"), len(memory) // 3
    print(f"{produced:,} produced, {stored:,} stored, {dropped:,} aged out; peak {peak:.0f} MiB")
    assert produced == stored + dropped
    assert peak <= 256
    assert max(memory[-third:]) <= 1.2 * max(memory[third:-third]), "memory keeps growing"
    assert max(sizes) <= CAP


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=15)
    minutes = parser.parse_args().minutes
    with tempfile.TemporaryDirectory() as folder:
        daemon = Daemon(Path(folder), "--max-bytes", CAP).start()
        try:
            soak(daemon, minutes)
        finally:
            daemon.stop()


if __name__ == "__main__":
    main()
