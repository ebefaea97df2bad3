"""One command, many daemons."""
import collections
import contextlib
import json
import os
import signal
import socket
import subprocess
import threading
import time

import pytest
import training
from api import Request, collector, inventory, publish, source_pb2
from harness import BUILD, DATA, ENV, findings, load_trace, real_trace, tacho, tacho_json

MS = 1_000_000


def servers(daemons):
    return ["--server", ",".join(daemon.address for daemon in daemons)]


def comparable(answer):
    """Less what names the daemons or a source's id."""
    for device in answer.get("devices", []):
        del device["id"]
    return {key: value for key, value in answer.items() if key != "hosts"}


def slices(path):
    return collections.Counter(json.dumps(event, sort_keys=True, default=str)
                               for event in load_trace(path)["traceEvents"])


@pytest.fixture
def spread(start_daemon, tmp_path):
    """Gives each file a daemon, and one more daemon all of them."""
    def spread(files):
        *daemons, whole = [start_daemon() for _ in range(len(files) + 1)]
        for daemon, file in zip(daemons, files):
            daemon.tacho("import", "--job", "j", file)
        whole.tacho("import", "--job", "j", *files)
        return daemons, whole
    return spread


def eight_ranks(folder):
    work = training.simulate(8, 60, {(6, 20, "gap"): 40 * MS, (2, 45, "gemm"): 9 * MS}, {3: 1.1})
    work[5] = [(name, start + 70 * MS, duration) for name, start, duration in work[5]]
    return sorted(training.write_files(folder, work).iterdir())


def test_eight_daemons_give_what_one_gives_and_go_on_without_one(spread, tmp_path):
    daemons, whole = spread(eight_ranks(tmp_path / "job"))
    for narrowing in [], ["--from", "200ms", "--to", "500ms", "--rank", "1-6", "--exclude", "adam"]:
        for command in "summary", "steps", "verify":
            answer = tacho_json(*servers(daemons), command, "j", *narrowing)
            assert len(answer["hosts"]) == 8
            assert comparable(answer) == comparable(whole.json(command, "j", *narrowing)), command
        tacho(*servers(daemons), "trace", "j", "-o", tmp_path / "many.json", *narrowing)
        whole.tacho("trace", "j", "-o", tmp_path / "one.json", *narrowing)
        assert slices(tmp_path / "many.json") == slices(tmp_path / "one.json")
    summary = tacho_json(*servers(daemons), "summary", "j")
    assert (summary["stragglers"][0]["rank"], summary["slow_steps"]) == (3, 2)
    assert summary["ranks"][5]["clock_offset_ns"] == pytest.approx(-70 * MS, abs=1000)
    assert '"index":20' in tacho(*servers(daemons), "report", "j", "-o", "-").stdout

    daemons[4].kill()
    summary = tacho_json(*servers(daemons), "summary", "j")
    assert [rank["rank"] for rank in summary["ranks"]] == [0, 1, 2, 3, 5, 6, 7]
    named = {f["rule"] for f in summary["findings"] if daemons[4].address in f["message"]}
    assert named == {"missing-rank", "missing-host"}
    tacho(*servers(daemons), "trace", "j", "-o", tmp_path / "rest.json")
    assert ("missing-host", "warning") in findings(load_trace(tmp_path / "rest.json")["tacho"])
    for command in "devices", "status", "jobs":
        assert daemons[4].address in tacho(*servers(daemons), command).stderr


@pytest.mark.parametrize("files", [
    lambda: sorted(real_trace("nvidia-2-ranks").iterdir()),
    lambda: sorted((DATA / "recordings" / "ddp-slow-rank").iterdir()),
    lambda: sorted((DATA / "recordings" / "jax-sharded").iterdir()),
    lambda: [real_trace("flex-allreduce-tp4.json.gz"), DATA / "samples/benchmarks/plain.json"],
    lambda: [real_trace("flex-single-job.json.gz"), real_trace("flex-single-job.compiler.log")],
    lambda: [real_trace("nvidia-alexnet.json.gz"), DATA / "samples/benchmarks/plain.json"]])
def test_real_files_give_the_same_summary_from_two_daemons(spread, files):
    daemons, whole = spread(files())
    assert comparable(tacho_json(*servers(daemons), "summary", "j")) == comparable(
        whole.json("summary", "j"))


def test_stopped_hosts_cost_a_deadline_and_all_failing_is_an_error(spread, tmp_path):
    daemons, _ = spread(eight_ranks(tmp_path)[:3])
    for daemon in daemons[1:]:
        daemon.process.send_signal(signal.SIGSTOP)
    answer = tacho_json(*servers(daemons), "--host-timeout", "2s", "verify", "j")
    assert findings(answer)["missing-host", "warning"] == 2
    assert [host["problem"] is None for host in answer["hosts"]] == [True, False, False]
    tacho(*servers(daemons[1:]), "--host-timeout", "200ms", "verify", "j", status=3)
    for words, command in [("no job", ["verify", "k"]),
                           ("one daemon", ["import", "--job", "j", tmp_path])]:
        assert words in tacho(*servers(daemons), "--host-timeout", "2s", *command, status=2).stderr


def relay(path, target, limit, hang):
    """Stands in for the network to a daemon, which breaks once it has sent `limit` bytes."""
    listener = socket.create_server(str(path), family=socket.AF_UNIX)

    def pump(source, sink, left):
        with contextlib.suppress(OSError):
            while left > 0 and (data := source.recv(min(left, 4096))):
                sink.sendall(data)
                left -= len(data)
            if left == 0 and not hang:
                sink.shutdown(socket.SHUT_RDWR)

    def serve():
        with listener, listener.accept()[0] as near, socket.socket(socket.AF_UNIX) as far:
            far.connect(target.removeprefix("unix:"))
            threading.Thread(target=pump, args=(far, near, limit), daemon=True).start()
            pump(near, far, 1 << 40)

    threading.Thread(target=serve, daemon=True).start()
    return f"unix:{path}"


@pytest.mark.parametrize("command, limit, hang", [
    ("summary", 3_000, False), ("summary", 6_000, True), ("trace", 30_000, False)])
def test_a_host_that_fails_midway_is_left_out_whole(spread, tmp_path, command, limit, hang):
    daemons, whole = spread(eight_ranks(tmp_path / "job")[:3])
    broken = relay(daemons[1].runtime_dir / "relay", daemons[1].address, limit, hang)
    target = ["--server", f"{daemons[0].address},{broken},{daemons[2].address}",
              "--host-timeout", "2s", command, "j"]
    if command == "trace":
        answer = tacho_json(*target, "-o", tmp_path / "rest.json")
        summary = tacho_json("summary", tmp_path / "rest.json")
    else:
        answer = summary = tacho_json(*target)
    assert answer["hosts"][1]["host"] and answer["hosts"][1]["problem"]
    others = whole.json("summary", "j", "--rank", "0,2")
    assert summary["kernel_time_ns"] == others["kernel_time_ns"]


def test_a_capture_keeps_one_window_on_all_hosts_and_reports_their_clocks(start_daemon, tmp_path):
    daemons = [start_daemon() for _ in range(3)]
    done = threading.Event()
    began = time.time_ns() - 20 * 10**9

    def requests(rank, work):
        yield Request(open=source_pb2.Source(job="live", rank=rank, world_size=2))
        yield training.batch(1, work, epoch=began)
        done.wait()

    streams = [collector(daemons[rank]).Publish(requests(rank, work))
               for rank, work in enumerate(training.simulate(2, 50))]
    for stream in streams:
        while next(stream).acknowledged < 1:
            pass
    try:
        capture = tacho_json(*servers(daemons), "capture", "--last", "1m",
                             "-o", tmp_path / "t.json")
        ahead = tacho_json(*servers(daemons), "capture", "live", "--for", "50ms")
    finally:
        done.set()
    assert (capture["job"], [rank["rank"] for rank in capture["ranks"]]) == ("live", [0, 1])
    assert len(ahead["ranks"]) == 2
    assert tacho_json("summary", tmp_path / "t.json")["steps"] == 50
    for host in tacho_json(*servers(daemons), "status")["hosts"]:
        assert abs(host["clock_offset_ns"]) <= host["clock_error_ns"] + 1


def test_lists_come_from_files_and_slurm_and_a_source_counts_once(start_daemon, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    daemons = [start_daemon("--listen", f"127.0.0.{n}:{port}") for n in (2, 3, 5)]
    for rank, daemon in enumerate(daemons):
        publish(daemon, job="j", rank=rank, inventory=inventory(2))
    hosts = tmp_path / "hosts"
    hosts.write_bytes(f"\ufeff# ours\r\n127.0.0.[2-3]:{port} slots=8\r\n\r\n"
                      f"127.0.0.5:{port}  # spare\r\n{daemons[0].address}".encode())
    for server in f"127.0.0.[2-3,5]:{port}", hosts, f"@{hosts}":
        assert len(tacho_json("--server", server, "devices")["devices"]) == 6
    status = tacho_json("status", env={"TACHO_SERVER": f"127.0.0.[2-3,5]:{port}"})
    assert (status["jobs"], status["sources"]) == (1, 3)

    names = tmp_path / "etc-hosts"
    names.write_text("".join(f"127.0.0.{n} pods.test\n" for n in (2, 3, 5)))
    in_namespace = subprocess.run(
        ["unshare", "--mount", "sh", "-c", 'mount --bind "$0" /etc/hosts || exit 77; exec "$@"',
         names, BUILD / "bin" / "tacho", "--server", f"pods.test:{port}", "devices", "--json"],
        env=ENV, capture_output=True) if os.geteuid() == 0 else None
    tacho("--server", hosts, "rm", "j", status=0)
    assert [daemon.json("jobs")["jobs"] for daemon in daemons] == [[]] * 3
    if in_namespace is None or in_namespace.returncode in (1, 77):
        pytest.skip("a name with many addresses needs a mount namespace")
    assert len(json.loads(in_namespace.stdout)["devices"]) == 6
