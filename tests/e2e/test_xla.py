"""XLA's events joined to the compiler's dumps."""
import json

from harness import DATA, findings, load_trace, tacho, tacho_json

RECORDING = DATA / "recordings" / "jax-sharded"


def dump(folder, number, module, *lines):
    path = folder / f"module_{number:04}.{module}.gpu_after_optimizations.txt"
    body = "".join(f"  {line}\n" for line in lines)
    path.write_text(f"HloModule {module}\n\nENTRY %main () -> f32[] {{\n{body}}}\n")


def at_line(name, line):
    return f'%{name} = f32[] negate(%p), metadata={{source_file="a.py" source_line={line}}}'


def trace(folder, *all_args):
    """Kernels with these args, each shorter than the one before."""
    events = [dict(ph="X", name="k", pid=1, tid=1, ts=100 * i, dur=50 - i,
                   args={"kernel_details": "regs:1", "correlation_id": str(i + 1)} | args)
              for i, args in enumerate(all_args)]
    (folder / "vm.trace.json").write_text(json.dumps({"traceEvents": events}))


def operations_after_round_trip(target, export):
    """Checks that the summary, the export and the export's own summary agree."""
    operations = tacho_json("summary", target, "--top", 100)["xla_operations"]
    tacho("trace", target, "-o", export)
    assert json.loads(export.read_text())["tacho"]["xla_operations"] == operations
    assert tacho_json("summary", export, "--top", 100)["xla_operations"] == operations
    return operations


def xla_args(path):
    return sorted(str(e["args"]) for e in load_trace(path)["traceEvents"]
                  if e.get("ph") == "X" and "hlo_" in str(e.get("args")))


def test_a_real_recording_is_joined_to_its_source_and_sharding(tmp_path):
    export = tmp_path / "export.json"
    by_op = {o["op"]: o for o in operations_after_round_trip(RECORDING, export)}
    assert {op: (o["module"], o["events"], o["origins"][0]["file"], o["origins"][0]["line"])
            for op, o in by_op.items()} == {
        "ynn_fusion.1": ("jit_step", 6, "train.py", 9),
        "wrapped_tanh": ("jit_step", 6, "train.py", 9),
        "ynn_fusion": ("jit_step", 6, "train.py", 10),
        "all-reduce": ("jit_step", 6, "train.py", 10)}
    [matmul] = by_op["ynn_fusion.1"]["origins"]
    assert (matmul["function"], matmul["path"]) == ("step", "jit(step)/dot_general")
    assert [(s["operand"], s["name"], s["sharding"]) for s in matmul["shardings"]] == [
        (0, "x", "{devices=[2,1]<=[2]}"), (1, "w", "{replicated}")]
    assert xla_args(export) == xla_args(RECORDING / "vm.trace.json.gz")

    text = " ".join(tacho("summary", RECORDING).stdout.split())
    assert "6 jit_step ynn_fusion.1 train.py:9 x {devices=[2,1]<=[2]}, w {replicated}" in text
    assert len(tacho_json("summary", RECORDING, "--top", 2)["xla_operations"]) == 2


def test_with_no_dump_origins_are_absent_and_the_text_says_how_to_get_them():
    alone = RECORDING / "vm.trace.json.gz"
    operations = tacho_json("summary", alone)["xla_operations"]
    assert [(o["origin_state"], o["origins"]) for o in operations] == [("absent", [])] * 4
    assert "--xla_dump_to" in tacho("summary", alone).stdout


def test_a_dump_alone_is_an_empty_trace():
    [alone] = RECORDING.glob("*.txt")
    assert findings(tacho_json("verify", alone, status=1)) == {("empty-trace", "error"): 1}


def test_absent_null_empty_and_several_stay_apart(tmp_path):
    job = tmp_path / "job"
    job.mkdir()
    dump(job, 1, "m", "%p = f32[] parameter(0), sharding={replicated}", at_line("one", 1),
         "%two = f32[] add(%p, %p)", "%none = f32[] constant(0)", "%token = token[] after-all()")
    dump(job, 2, "unsharded", at_line("one", 2))
    ops = [None, "", ["one", "two"], "unknown", "one", "two", "none", "token"]
    trace(job, {"hlo_module": "m"}, *({"hlo_module": "m", "hlo_op": op} for op in ops),
          {"hlo_module": "unsharded", "hlo_op": "one"})
    export = tmp_path / "export.json"
    assert [(o["op"], o["origin_state"], [origin["sharding_state"] for origin in o["origins"]])
            for o in operations_after_round_trip(job, export)] == [
        (None, "absent", []), (None, "null", []), (None, "empty", []),
        ("one,two", "several", ["one", "several"]), ("unknown", "absent", []),
        ("one", "one", ["one"]), ("two", "one", ["several"]), ("none", "one", ["empty"]),
        ("token", "one", ["null"]), ("one", "one", ["absent"])]
    assert xla_args(export) == xla_args(job / "vm.trace.json")
    assert "none: a token" in tacho("summary", job).stdout


def test_the_program_id_tells_compilations_of_one_module_apart(tmp_path):
    dump(tmp_path, 3, "m", at_line("op", 30), at_line("same", 5))
    dump(tmp_path, 4, "m", at_line("op", 40), at_line("same", 5))
    event = {"hlo_module": "m", "hlo_op": "op"}
    trace(tmp_path, event | {"program_id": "4"}, event | {"program_id": 3}, event,
          event | {"hlo_op": "same"}, event | {"hlo_module": "other"})
    operations = tacho_json("summary", tmp_path, "--device", 0)["xla_operations"]
    assert [(o["origin_state"], [origin["line"] for origin in o["origins"]], o["device_ns"])
            for o in operations] == [("one", [40], 50_000), ("one", [30], 49_000),
                                     ("several", [30, 40], 48_000), ("one", [5], 47_000),
                                     ("absent", [], 46_000)]
