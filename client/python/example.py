#!/usr/bin/env python3
"""Publishes a small training job to tachod, and asks for its verdict.

It needs only grpcio and the code that protoc makes from proto/tacho/v1:

    protoc -I proto --python_out=OUT --grpc_out=OUT \\
        --plugin=protoc-gen-grpc="$(command -v grpc_python_plugin)" proto/tacho/v1/*.proto
    PYTHONPATH=OUT client/python/example.py unix:/run/tacho/api.sock demo
"""
import sys
import time
from collections.abc import Iterator
from typing import Any

import grpc
from tacho.v1 import collector_pb2, collector_pb2_grpc, event_pb2, kind_pb2, source_pb2
from tacho.v1 import profiler_pb2, profiler_pb2_grpc, verification_pb2

RANKS = 4
STEPS = 5
MS = 1_000_000


def step_batch(rank: int, step: int, job_start_ns: int) -> Any:
    """The host launches a matrix product and an all-reduce, which ends on all ranks at once."""
    start = job_start_ns + step * 20 * MS
    product = (8 + rank) * MS
    return event_pb2.EventBatch(
        number=step + 1,
        strings=[f"step {step}", "launch", "matmul", "all_reduce"],
        tracks=[event_pb2.Track(pid="trainer", tid="main"), event_pb2.Track(device=0, stream=7)],
        collectives=[event_pb2.Collective(
            kind=event_pb2.COLLECTIVE_KIND_ALL_REDUCE, sequence=step, elements=1 << 20)],
        # One column a field, one row an event.
        name=[0, 1, 1, 2, 3],
        track=[0, 0, 0, 1, 1],
        kind=[kind_pb2.EVENT_KIND_STEP] + [kind_pb2.EVENT_KIND_LAUNCH] * 2
        + [kind_pb2.EVENT_KIND_KERNEL] * 2,
        start_ns=[start, start + MS, start + 2 * MS, start + 2 * MS, start + 2 * MS + product],
        duration_ns=[19 * MS, MS // 10, MS // 10, product, 16 * MS - product],
        correlation=[0] + [2 * step + 1, 2 * step + 2] * 2,
        collective=[-1, -1, -1, -1, 0],
    )


def rank_requests(job: str, rank: int, job_start_ns: int) -> Iterator[Any]:
    device = source_pb2.DeviceInfo(local_id=0, name="Example accelerator", memory_bytes=16 << 30)
    yield collector_pb2.PublishRequest(open=source_pb2.Source(
        job=job, name="trainer", host=f"node-{rank // 2}", rank=rank, world_size=RANKS,
        inventory=source_pb2.Inventory(devices=[device])))
    for step in range(STEPS):
        yield collector_pb2.PublishRequest(batch=step_batch(rank, step, job_start_ns))
    yield collector_pb2.PublishRequest(close=collector_pb2.PublishRequest.Close())


def main(address: str, job: str) -> None:
    job_start_ns = time.time_ns()
    with grpc.insecure_channel(address) as channel:
        collector = collector_pb2_grpc.CollectorStub(channel)
        for rank in range(RANKS):
            *_, last = collector.Publish(rank_requests(job, rank, job_start_ns))
            print(f"rank {rank}: {last.acknowledged} batches are on disk")

        request = profiler_pb2.VerifyRequest(target=profiler_pb2.Target(job=job))
        verification = profiler_pb2_grpc.ProfilerStub(channel).Verify(request)
        print(verification_pb2.Verdict.Name(verification.verdict))
        for finding in verification.findings:
            print(f"{finding.rule}: {finding.message}")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit("usage: example.py ADDRESS JOB")
    main(sys.argv[1], sys.argv[2])
