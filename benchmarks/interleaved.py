"""Timing rival torch functions in turns, so that a busy moment hurts them all alike."""

import statistics
import time

import torch

from ehrkit.core.networks.devices import running_on


def seconds_per_call(functions, calls, rounds, device, ours):
    """Each function's median time, after a round to warm up. Only `ours` must be deterministic.

    On one thread of a CPU it is processor time, which other work on the machine affects least.
    """
    taken = {name: [] for name in functions}
    with running_on(device):
        is_serial = device.type == "cpu" and torch.get_num_threads() == 1
        clock = time.process_time if is_serial else time.perf_counter
        for _ in range(rounds + 1):
            for name, function in functions.items():
                torch.set_deterministic_debug_mode("warn" if name in ours else "default")
                began = clock()
                for _ in range(calls):
                    function()
                if device.type == "cuda":
                    torch.cuda.synchronize()
                taken[name].append(clock() - began)
    return {name: statistics.median(times[1:]) / calls for name, times in taken.items()}
