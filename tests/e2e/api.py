"""The API as protoc generates it, and short ways to publish and read."""
import harness  # noqa: F401 (it puts the generated code on the path)
from tacho.v1 import collector_pb2, collector_pb2_grpc, event_pb2, kind_pb2
from tacho.v1 import profiler_pb2, profiler_pb2_grpc, source_pb2

Request = collector_pb2.PublishRequest
CLOSE = Request(close=Request.Close())
EPOCH = 1_780_000_000_000_000_000


def collector(daemon, socket="api.sock"):
    return collector_pb2_grpc.CollectorStub(daemon.channel(socket))


def profiler(daemon, socket="api.sock"):
    return profiler_pb2_grpc.ProfilerStub(daemon.channel(socket))


def inventory(count):
    return source_pb2.Inventory(devices=[
        source_pb2.DeviceInfo(local_id=i, name=f"model {i}", properties_json=f'{{"slot": {i}}}')
        for i in range(count)])


def kernels(number, starts, device=0, name="k", **fields):
    """A batch of kernels that last 10 ns, at these nanoseconds after EPOCH."""
    count = len(starts)
    return Request(batch=event_pb2.EventBatch(**dict(
        number=number, strings=[name], tracks=[event_pb2.Track(device=device, stream=1)],
        start_ns=[EPOCH + start for start in starts], duration_ns=[10] * count, name=[0] * count,
        track=[0] * count, kind=[kind_pb2.EVENT_KIND_KERNEL] * count) | fields))


def publish(daemon, *batches, socket="api.sock", **source):
    """Publishes one whole source, and returns the responses."""
    requests = [Request(open=source_pb2.Source(**source)), *batches, CLOSE]
    return list(collector(daemon, socket).Publish(iter(requests), timeout=60))


def read_starts(daemon, job):
    """The start of each event, in nanoseconds after EPOCH."""
    request = profiler_pb2.ReadBatchesRequest(target=profiler_pb2.Target(job=job))
    return [start - EPOCH for response in profiler(daemon).ReadBatches(request)
            for start in response.batch.start_ns]
