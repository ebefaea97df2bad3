#!/usr/bin/env python3
"""Times `tacho` on generated traces beside simdjson's DOM parser, and prints a Markdown table.

    tests/bench/read_files.py [--megabytes 1000] [--runs 3] [--no-tenfold]

Needs a build with tests, and room in TMPDIR for about 2.5 times the size.
"""
import argparse
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

BUILD = Path(os.environ.get("TACHO_BUILD_DIR", Path(__file__).resolve().parents[2] / "build"))
TACHO = BUILD / "bin" / "tacho"
TOOLS = BUILD / "tests" / "bin"


def generator(megabytes, strings="repeated", rank=0, world=1):
    return [TOOLS / "generate_trace", str(megabytes), str(rank), str(world), strings]


def generate(path, *args):
    with open(path, "wb") as out:
        subprocess.run(generator(*args), stdout=out, check=True)
    return path


def measure(command, stdin=None):
    """Seconds from start to exit, and peak memory in MiB."""
    start = time.perf_counter()
    process = subprocess.Popen(command, stdin=stdin, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise SystemExit(f"failed: {command}")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def compare(runs, cases):
    """Runs the cases in turn, so that all meet the same noise. The first is the floor."""
    results = {name: [] for name in cases}
    for _ in range(runs):
        for name, command in cases.items():
            results[name].append(measure(command))
    floor = None
    for name, samples in results.items():
        seconds = statistics.median(sample[0] for sample in samples)
        floor = floor or seconds
        memory = max(sample[1] for sample in samples)
        print(f"| {name} | {seconds:.2f} s | {seconds / floor:.2f} | {memory:.0f} MiB |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=1000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--no-tenfold", action="store_true", help="skip the largest run")
    args = parser.parse_args()
    size = args.megabytes
    print("| Case | Time | Ratio to the floor | Peak memory |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        trace = generate(Path(folder) / "trace.json", size)
        subprocess.run(["gzip", "-1", "--keep", trace], check=True)
        compare(args.runs, {
            f"Floor: load and DOM-parse {trace.stat().st_size / 1e6:,.0f} MB":
                [TOOLS / "dom_floor", trace],
            "`tacho verify`": [TACHO, "verify", trace],
            "`tacho verify`, gzipped": [TACHO, "verify", f"{trace}.gz"],
            "`tacho summary`": [TACHO, "summary", trace],
        })
        generate(trace, size, "unique")
        compare(args.runs, {
            "Floor, with a name of its own for every slice": [TOOLS / "dom_floor", trace],
            "`tacho verify` on that": [TACHO, "verify", trace],
            "`tacho summary` on that": [TACHO, "summary", trace],
        })
    if not args.no_tenfold:
        with subprocess.Popen(generator(10 * size), stdout=subprocess.PIPE) as source:
            _, memory = measure([TACHO, "verify", "-"], stdin=source.stdout)
        print(f"| `tacho verify` on ten times the size, from a pipe | | | {memory:.0f} MiB |")


if __name__ == "__main__":
    main()
