"""Torch's fused Adam called as a function, as ehrkit does, against the class `torch.optim.Adam`.

    python -m benchmarks.training_optimiser

Each is timed in a new process, by CPU time, on a network of HCET's size. Start-up is what making
the optimiser and its first step take once torch is imported.
"""

import resource
import subprocess
import sys
import time
from functools import partial

import numpy as np
import torch

from ehrkit.core.networks.optimiser import Adam
from ehrkit.core.targets import Target, Targets
from ehrkit.plugins.models.hcet.network import HCETNetwork

STEPS, ROUNDS = 200, 3


def measure(form):
    network = HCETNetwork(["codes"], np.zeros(12_600, int), Targets((Target("label"),)))
    began = time.process_time()
    if form == "function":
        step = partial(Adam(network, 1e-4).step, 1e-3, 0)
    else:
        step = torch.optim.Adam(network.parameters(), weight_decay=1e-4, fused=True).step
    for parameter in network.parameters():
        parameter.grad = torch.randn_like(parameter)
    step()
    started = time.process_time()
    for _ in range(STEPS):
        step()
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    print(started - began, (time.process_time() - started) / STEPS, megabytes)


def main():
    for form in ("function", "class"):
        command = [sys.executable, "-m", __spec__.name, form]
        rounds = [subprocess.check_output(command).split() for _ in range(ROUNDS)]
        start_up, step, megabytes = np.median(np.array(rounds, float), axis=0)
        print(f"{form:<9} start-up {start_up:.2f} s, step {1e3 * step:.2f} ms, {megabytes:.0f} MB")


if __name__ == "__main__":
    measure(sys.argv[1]) if sys.argv[1:] else main()
