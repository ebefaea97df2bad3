"""Each kind of fault, planted in a real trace, gives its finding and count, and nothing else."""
import copy
import gzip
import json
import random

import pytest
from harness import findings, real_trace, tacho_json


def load(name):
    """With times in whole nanoseconds, which Python holds exactly."""
    with gzip.open(real_trace(name), "rt") as file:
        trace = json.load(file, parse_float=str)
    for event in trace["traceEvents"]:
        for key in event.keys() & {"ts", "dur"}:
            whole, _, fraction = str(event[key]).partition(".")
            event[key] = int(whole + fraction.ljust(3, "0")[:3])
    return trace


def dump(trace):
    def spelled(event):
        return event | {key: f"{event[key]}e-3" for key in event.keys() & {"ts", "dur"}}
    return json.dumps(trace | {"traceEvents": [spelled(e) for e in trace["traceEvents"]]})


def summary(folder, *texts):
    for number, text in enumerate(texts):
        (folder / f"{number}.json").write_text(text)
    return tacho_json("summary", folder)


def of(trace, category, name=""):
    return sorted((e for e in trace["traceEvents"] if e.get("cat") == category
                   and e["ph"] == "X" and name in e["name"]), key=lambda e: e["ts"])


def launch_of(trace, kernel):
    return next(e for e in of(trace, "cuda_runtime")
                if e["args"]["correlation"] == kernel["args"]["correlation"])


def remove(trace, events):
    trace["traceEvents"] = [e for e in trace["traceEvents"] if all(e is not x for x in events)]


def drop_kernels(trace):
    remove(trace, of(trace, "kernel")[10:13])


def drop_launches(trace):
    remove(trace, [launch_of(trace, kernel) for kernel in of(trace, "kernel")[10:12]])


def run_before_launch(trace):
    kernel = of(trace, "kernel")[0]
    kernel["ts"] = launch_of(trace, kernel)["ts"] - 1


def cross_operators(trace):
    for start in (0, 10_000):
        trace["traceEvents"].append(of(trace, "cpu_op")[0] | {"tid": 1, "dur": 20_000})
        trace["traceEvents"][-1]["ts"] += start


def overlap_kernels(trace):
    first, second = [k for k in of(trace, "kernel") if k["args"]["stream"] == 7][:2]
    first["dur"] = second["ts"] - first["ts"] + 1


def spoil_times(trace):
    kernels = of(trace, "kernel")
    kernels[10]["dur"], kernels[11]["ts"] = -5000, 0


def last_two_hours(trace):
    of(trace, "kernel")[10]["dur"] = 7200 * 10**9


def fail_launch(trace):
    kernel = of(trace, "kernel")[10]
    launch_of(trace, kernel)["args"]["return value"] = 701
    remove(trace, [kernel])


def zero_grid(trace):
    of(trace, "kernel")[10]["args"]["grid"] = [8, 0, 1]


def leave_open(trace):
    trace["traceEvents"].append({"ph": "B", "name": "open", "pid": 1, "tid": 1,
                                 "ts": of(trace, "kernel")[0]["ts"]})


def use_other_devices(trace):
    for device, kernel in zip((17, 17, 18), of(trace, "kernel")):
        kernel["args"]["device"] = device


def empty_inventory(trace):
    trace["deviceProperties"] = []


def forget_rank(trace):
    del trace["distributedInfo"]


def record_nothing(trace):
    trace["traceEvents"] = [e for e in trace["traceEvents"] if e["ph"] == "M"]


@pytest.fixture
def alexnet():
    trace = load("nvidia-alexnet.json.gz")
    trace["distributedInfo"] = {"rank": 0}
    return trace


@pytest.mark.parametrize("plant, expected", [
    (lambda trace: None, {}),
    (drop_kernels, {("missing-kernel", "warning"): 3}),
    (drop_launches, {("missing-launch", "note"): 2}),
    (run_before_launch, {("kernel-before-launch", "warning"): 1}),
    (cross_operators, {("bad-nesting", "error"): 1}),
    (overlap_kernels, {("stream-overlap", "note"): 1}),
    (spoil_times, {("invalid-time", "warning"): 2}),
    (last_two_hours, {("outlier-duration", "warning"): 1}),
    (fail_launch, {("failed-launch", "warning"): 1}),
    (zero_grid, {("zero-size-launch", "warning"): 1}),
    (leave_open, {("unpaired-event", "warning"): 1}),
    (use_other_devices, {("unknown-device", "warning"): 2}),
    (empty_inventory, {("empty-inventory", "note"): 1}),
    (forget_rank, {("assigned-rank", "note"): 1}),
    (record_nothing, {("empty-trace", "error"): 1}),
])
def test_a_fault_in_one_rank(tmp_path, alexnet, plant, expected):
    plant(alexnet)
    assert findings(summary(tmp_path, dump(alexnet))) == expected


def test_bare_quotes_in_two_names(tmp_path, alexnet):
    answer = summary(tmp_path, dump(alexnet).replace("aten::conv2d", 'say "hi" now', 2))
    assert (findings(answer), answer["slices"]) == ({("repaired-input", "warning"): 2}, 868)


def test_overlap_on_spyre(tmp_path):
    trace = load("spyre-decode-bmm.json.gz")
    first, second = of(trace, "kernel")[:2]
    first["dur"] = second["ts"] - first["ts"] + 1
    assert findings(summary(tmp_path, dump(trace))) == {
        ("stream-overlap", "error"): 1, ("assigned-rank", "note"): 1}


@pytest.fixture(scope="module")
def nccl():
    """The real rank 0, with its steps and collectives alone, to keep these tests quick."""
    trace = load("nvidia-nccl.json.gz")
    steps = of(trace, "user_annotation", "ProfilerStep")
    trace["traceEvents"] = of(trace, "kernel", "nccl") + steps
    return trace


def twin(trace, rank, offset=0):
    """Another rank, whose collectives end within 40 us of the real ones."""
    other, rng = copy.deepcopy(trace), random.Random(rank)
    other["distributedInfo"]["rank"] = rank
    other["host_name"] = f"node-{rank}"
    for event in other["traceEvents"]:
        event["ts"] += offset
        event["dur"] += rng.randrange(40_000) if event["cat"] == "kernel" else 0
    return other


@pytest.mark.parametrize("offset", [0, 30 * 10**6, -2 * 10**9, 3600 * 10**9])
def test_a_clock_offset_comes_back(tmp_path, nccl, offset):
    answer = summary(tmp_path, dump(nccl), dump(twin(nccl, 1, offset)))
    assert findings(answer) == ({("clock-skew", "warning"): 1} if offset else {})
    zero, one = (rank["clock_offset_ns"] for rank in answer["ranks"])
    assert zero == 0 and abs(one + offset) <= (50_000 if offset else 0)


@pytest.mark.parametrize("index", [3, 10, -1])
def test_a_collective_of_another_size(tmp_path, nccl, index):
    other = twin(nccl, 1)
    of(other, "kernel")[index]["args"]["In msg nelems"] += 1
    assert findings(summary(tmp_path, dump(nccl), dump(other))) == {
        ("collective-mismatch", "error"): 1}


def test_a_rank_claimed_twice_and_one_missing(tmp_path, nccl):
    assert findings(summary(tmp_path, dump(nccl), dump(twin(nccl, 0)))) == {
        ("duplicate-rank", "error"): 1, ("missing-rank", "warning"): 1}


def test_one_uuid_for_two_models(tmp_path, nccl):
    ranks = [twin(nccl, 0), twin(nccl, 1)]
    for rank, name in zip(ranks, "AB"):
        rank["deviceProperties"][0] |= {"uuid": "GPU-1", "name": name}
    assert findings(summary(tmp_path, *map(dump, ranks))) == {("device-conflict", "error"): 1}


def test_a_cut_keeps_every_whole_event(tmp_path):
    text = gzip.decompress(real_trace("nvidia-alexnet.json.gz").read_bytes()).decode()
    decoder, slice_ends = json.JSONDecoder(), []
    at = text.index("[", text.index('"traceEvents"'))
    for _ in json.loads(text)["traceEvents"]:
        event, at = decoder.raw_decode(text, text.index("{", at))
        if event["ph"] == "X":
            slice_ends.append(at)
    for cut in random.Random(1).sample(range(text.index('"traceEvents"'), len(text.rstrip())), 200):
        answer = summary(tmp_path, text[:cut])
        assert findings(answer)[("truncated-input", "error")] == 1, cut
        assert answer["slices"] == sum(end <= cut for end in slice_ends), cut
