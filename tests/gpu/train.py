"""A PyTorch training loop: train.py gpu-bound|launch-bound|decode STEPS [TRACE.json]

Prints the median step as JSON. With TRACE.json, all of it runs under torch.profiler.
"""
import json
import statistics
import sys
import time

import torch


def training_step(width, layers, tokens):
    block = torch.nn.TransformerEncoderLayer(width, width // 64, 4 * width, dropout=0.0,
                                             batch_first=True)
    model = torch.nn.TransformerEncoder(block, layers).to("cuda", torch.bfloat16)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-4)
    batch = torch.randn(8, tokens, width, device="cuda", dtype=torch.bfloat16)

    def step():
        optimizer.zero_grad()
        model(batch).abs().mean().backward()
        optimizer.step()
    return step


def decode_step():
    """A graph of at least 2,000 small kernels, as one token of a language model is."""
    weights = torch.randn(1024, 1024, device="cuda", dtype=torch.bfloat16) / 32
    token = torch.randn(1, 1024, device="cuda", dtype=torch.bfloat16)

    def forward():
        state = token
        for _ in range(1000):
            state = torch.tanh(state @ weights)

    forward()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        forward()
    return lambda keep_alive=(weights, token): graph.replay()


def median_step_ms(workload, steps):
    torch.manual_seed(1)
    step = {"gpu-bound": lambda: training_step(2048, 8, 2048),
            "launch-bound": lambda: training_step(128, 8, 32),
            "decode": decode_step}[workload]()
    seconds = []
    for _ in range(steps):
        began = time.perf_counter()
        step()
        torch.cuda.synchronize()
        seconds.append(time.perf_counter() - began)
    return 1000 * statistics.median(seconds)


def main(workload, steps, trace=None):
    if trace is None:
        return {"ms": median_step_ms(workload, int(steps))}
    with torch.profiler.profile() as profile:
        ms = median_step_ms(workload, int(steps))
    profile.export_chrome_trace(trace)
    with open(trace) as file:
        events = json.load(file)["traceEvents"]
    return {"ms": ms, "kernels": sum(event.get("cat") == "kernel" for event in events)}


if __name__ == "__main__":
    print(json.dumps(main(*sys.argv[1:])))
