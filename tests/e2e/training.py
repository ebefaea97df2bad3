"""A made-up data-parallel job with kernels and copies alone, as at the recorder's default level."""
import json
import random

from api import EPOCH, Request, event_pb2, kind_pb2

ALL_REDUCE = "ncclDevKernel_AllReduce_Sum_bf16_RING_LL"
COPY = "Memcpy HtoD (Pinned -> Device)"
# Nanoseconds. "gap" is time in which the device does nothing.
BEFORE = [("gap", 300_000), (COPY, 200_000), ("embedding", 500_000),
          *[("gemm", 1_500_000), ("softmax", 500_000)] * 4]
AFTER = [("adam", 800_000)]


def simulate(ranks, steps, stalls=None, slowdown=None):
    """For each rank, its (name, start, duration). `stalls` adds to a (rank, step, name), and
    `slowdown` multiplies a rank's times."""
    jitter = random.Random(1)
    work = [[] for _ in range(ranks)]
    now = [0] * ranks

    def run(step, parts):
        for rank in range(ranks):
            for name, usual in parts:
                duration = int(usual * jitter.uniform(0.97, 1.03) * (slowdown or {}).get(rank, 1))
                duration += (stalls or {}).get((rank, step, name), 0)
                if name != "gap":
                    work[rank].append((name, now[rank], duration))
                now[rank] += duration + 3000

    for step in range(steps):
        run(step, BEFORE)
        end = max(now) + 1_000_000
        for rank in range(ranks):
            work[rank].append((ALL_REDUCE, now[rank], end - now[rank]))
            now[rank] = end + 3000
        run(step, AFTER)
    return work


def write_files(folder, work, more_events=()):
    folder.mkdir(exist_ok=True)
    size = {"bytes": 4 << 20}
    for rank, slices in enumerate(work):
        events = [{"ph": "X", "cat": "gpu_memcpy" if name == COPY else "kernel", "name": name,
                   "pid": 0, "tid": 7, "ts": start / 1000, "dur": duration / 1000,
                   "args": {"device": 0, "stream": 7} | (size if name == COPY else {})}
                  for name, start, duration in slices]
        (folder / f"rank-{rank}.json").write_text(json.dumps({
            "distributedInfo": {"rank": rank, "world_size": len(work)},
            "deviceProperties": [{"id": 0, "name": "NVIDIA H100 80GB HBM3", "numSms": 132}],
            "baseTimeNanoseconds": EPOCH, "traceEvents": [*events, *more_events]}))
    return folder


def batch(number, slices, epoch=EPOCH):
    names = sorted({name for name, _, _ in slices})
    return Request(batch=event_pb2.EventBatch(
        number=number, strings=names, tracks=[event_pb2.Track(device=0, stream=7)],
        collectives=[event_pb2.Collective(kind=event_pb2.COLLECTIVE_KIND_ALL_REDUCE, group="7")],
        start_ns=[epoch + start for _, start, _ in slices], track=[0] * len(slices),
        duration_ns=[duration for _, _, duration in slices],
        name=[names.index(name) for name, _, _ in slices],
        collective=[0 if name == ALL_REDUCE else -1 for name, _, _ in slices],
        kind=[kind_pb2.EVENT_KIND_COPY if name == COPY else kind_pb2.EVENT_KIND_KERNEL
              for name, _, _ in slices]))


def readings(number, counter, values, device=None):
    """A batch of one counter: a JSON object for each second, from EPOCH."""
    count = len(values)
    return Request(batch=event_pb2.EventBatch(
        number=number, strings=[counter, *map(json.dumps, values)],
        tracks=[event_pb2.Track(pid="counters", device=device)], track=[0] * count,
        start_ns=[EPOCH + second * 10**9 for second in range(count)], name=[0] * count,
        args=range(1, count + 1), phase=[event_pb2.PHASE_COUNTER] * count,
        kind=[kind_pb2.EVENT_KIND_READING] * count))
