"""Writes FLEX files and compiler logs. Times are microseconds."""
import json

MHZ = 500


def event(name, ts, dur, pid=0, zero=1000, tid=1, **attr):
    """A B and its E. The device's counter reads `zero` at time 0."""
    start, end = (hex(round(zero + t * MHZ) % 2**32) for t in (ts, ts + dur))
    attr = dict(TS1=start, TS2=start, TS3=start, TS4=end, TS5=end) | attr
    return [dict(ph=ph, name=name, pid=pid, tid=tid, ts=t, attr=attr)
            for ph, t in (("B", ts), ("E", ts + dur))]


def kernel(name, ts, dur, **more):
    return event(f"{name} Cmpt Exec", ts, dur, **more)


def run(names, ts, dur=100, **more):
    """Kernels back to back."""
    return sum((kernel(name, ts + i * dur, dur, **more) for i, name in enumerate(names)), [])


def host(name, ts, dur):
    return [dict(ph="X", name=name, pid=0, tid=9, ts=ts, dur=dur)]


def write(path, *events):
    path.write_text(json.dumps(sum(events, [])))
    return path


def table(rows, phase=None):
    """`rows` gives the cycles of each NAME-opCatCATEGORY."""
    rule = "-" * 40
    lines = [f"   {phase}   "] if phase else []
    lines += ["====== Perf Summary ======", "~~~~ Ideal/Total Cycles ~~~~", rule,
              "Name    Ideal Cy.", rule, *(f"{name:50} {n}  " for name, n in rows.items()), rule,
              f"Total\t\t{sum(rows.values())}", rule, "====== Perf Summary End ======"]
    return "".join(f"{line}\n" for line in lines)


def log(path, *tables):
    path.write_text("[DeepRT] ===== Perf BEGIN =====\n" + "".join(tables))
    return path


def pytorch(path, kernels, calls=(), **header):
    """Each of `kernels` and `calls` is a name, a start and a duration."""
    events = [dict(ph="X", cat="kernel", name=name, pid=0, tid=0, ts=ts, dur=dur,
                   args={"device": 0, "stream": 1}) for name, ts, dur in kernels]
    events += [dict(ph="X", cat="privateuse1_runtime", name=name, pid=7, tid=7, ts=ts, dur=dur)
               for name, ts, dur in calls]
    path.write_text(json.dumps(dict(
        schemaVersion=1, deviceProperties=[{"id": 0, "name": "AIU 0", "type": "AIU"}],
        baseTimeNanoseconds=1_775_000_000 * 10**9, **header, traceEvents=events)))
    return path


def counter(trace, name):
    """Each change of the counter, as its time and its args."""
    return [(e["ts"], e["args"]) for e in trace["traceEvents"]
            if e["ph"] == "C" and e["name"] == name]


def message(answer, rule):
    [finding] = [f for f in answer["findings"] if f["rule"] == rule]
    return finding["message"]
