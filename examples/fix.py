#!/usr/bin/env python3
# /// script
# requires-python = ">=3.15"
# ///
"""A fix for the violations that a template edit, a rollback and a pause cause in Cluster API.

It queries the built-in planners and patches their responses, so rollcheck must be on the PATH:

    rollcheck diff capi-rolling,capi-machineset 'cmd:python3 examples/fix.py'
"""

import json
import os
import subprocess
import sys
from collections.abc import Callable
from typing import Any

type Json = dict[str, Any]


def compute_max_replicas(request: Json) -> int:
    """Return replicas + maxSurge, rounding a percentage up."""
    replicas: int = request["replicas"]
    surge: int | str = request["maxSurge"]
    if isinstance(surge, str):
        surge = (int(surge.removesuffix("%")) * replicas + 99) // 100
    return replicas + surge


def patch_plan(request: Json, response: Json) -> None:
    """Limit scale-ups to the surge capacity that is known to be unused, also when paused."""
    machine_sets = [request["new"], *request["old"]]
    total_replicas = sum(max(item["spec"], item["replicas"]) for item in machine_sets)
    capacity = compute_max_replicas(request) - total_replicas
    # A MachineSet that has not observed its scale-down may still be creating Machines. Do not wait
    # for one with status.replicas < spec.replicas: if creation fails, so does every reconcile, and
    # observedGeneration never advances.
    if any(item.get("unobserved") and item["spec"] <= item["replicas"] for item in request["old"]):
        capacity = 0
    specs = []
    desired_specs = [response["new"], *response["old"]]
    for machine_set, desired in zip(machine_sets, desired_specs, strict=True):
        counted_replicas = max(machine_set["spec"], machine_set["replicas"])
        # Upstream already limits its scale-up to the capacity, except when paused.
        baseline = counted_replicas if request.get("paused") else machine_set["spec"]
        specs.append(min(desired, baseline + max(capacity, 0)))
        capacity -= max(specs[-1] - counted_replicas, 0)
    response["new"], *response["old"] = specs


def patch_status(request: Json, response: Json) -> None:
    """Count the Machines after the reconcile, and never count a deleting one as available."""
    status = response["status"]
    removed = max((removal["available"] for removal in response.get("remove", [])), default=0)
    deleting = request["machines"]["deletingAvailable"] + (0 if response.get("move") else removed)
    status["replicas"] += response["create"]
    status["available"] -= deleting
    status["ready"] -= deleting


PATCHES: dict[str, Callable[[Json, Json], None]] = {
    "capi-rolling": patch_plan,
    "capi-machineset": patch_status,
}


def main() -> None:
    """Serve the role in ROLLCHECK_PLANNER."""
    role = os.environ["ROLLCHECK_PLANNER"]
    pipe = subprocess.PIPE
    command = ["rollcheck", "plan", role]
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as built_in:
        assert built_in.stdin and built_in.stdout
        for line in sys.stdin:
            print(line, end="", file=built_in.stdin, flush=True)
            response = json.loads(built_in.stdout.readline())
            PATCHES[role](json.loads(line), response)
            print(json.dumps(response), flush=True)


if __name__ == "__main__":
    main()
