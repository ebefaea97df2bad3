"""The CPU that tachod and the recorder take while a recorded process does nothing.

Usage: recorder_idle.py [SECONDS]. Needs a build with tests.
"""
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
from cuda import Program  # noqa: E402
from harness import Daemon  # noqa: E402


def cpu_ns(pid):
    return sum(int(task.joinpath("schedstat").read_text().split()[0])
               for task in Path(f"/proc/{pid}/task").iterdir())


def print_use(what, pids, seconds):
    before = {name: cpu_ns(pid) for name, pid in pids.items()}
    time.sleep(seconds)
    for name, pid in pids.items():
        print(f"{what}: {name} takes {(cpu_ns(pid) - before[name]) / seconds / 1e7:.3f}% of a core")


def main(seconds):
    with tempfile.TemporaryDirectory(prefix="tacho-") as folder:
        daemon = Daemon(Path(folder)).start()
        try:
            print_use("no process", {"tachod": daemon.process.pid}, seconds)
            with Program(daemon, TACHO_FLUSH_MS="1000") as program:
                pids = {"tachod": daemon.process.pid, "the process": program.process.pid}
                print_use("one idle process", pids, seconds)
        finally:
            daemon.stop()


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 20)
