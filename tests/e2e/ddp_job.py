"""A small data-parallel job on the CPU that trains until it is ended. torchrun starts it."""
import time

import torch

torch.set_num_threads(1)
torch.distributed.init_process_group("gloo")
model = torch.nn.parallel.DistributedDataParallel(
    torch.nn.Sequential(torch.nn.Linear(64, 64), torch.nn.ReLU(), torch.nn.Linear(64, 1)))
optimiser = torch.optim.SGD(model.parameters(), lr=0.01)
for step in range(100_000):
    optimiser.zero_grad()
    model(torch.randn(32, 64)).square().mean().backward()
    optimiser.step()
    if step == 0:
        print("training", flush=True)
    time.sleep(0.02)
