#!/usr/bin/env python3
# /// script
# requires-python = ">=3.15"
# ///
"""A small MachineDeployment planner that implements rollcheck's planner protocol.

Unlike upstream's planner, it scales only when status.replicas == spec.replicas in every MachineSet.

    rollcheck check examples/patient.yaml --planner-cmd 'python3 examples/planner.py'
"""

import json
import sys
from typing import TypedDict


class MachineSet(TypedDict):
    """A MachineSet as last observed by the controller."""

    spec: int
    replicas: int
    available: int


class Request(TypedDict):
    """A MachineDeployment and its MachineSets. `old` is sorted oldest first."""

    replicas: int
    maxSurge: int | str
    maxUnavailable: int | str
    new: MachineSet
    old: list[MachineSet]


class Response(TypedDict):
    """The spec.replicas of each MachineSet after this reconcile."""

    new: int
    old: list[int]
    reasons: list[str]


def resolve_limit(limit: int | str, replicas: int, *, round_up: bool) -> int:
    """Convert `limit`, an integer or a percentage of `replicas`, to an integer."""
    if isinstance(limit, int):
        return limit
    return (int(limit.removesuffix("%")) * replicas + (99 if round_up else 0)) // 100


def compute_plan(request: Request) -> Response:
    """Scale up the new MachineSet if maxSurge allows it, or else scale down one old MachineSet."""
    replicas, new, old = request["replicas"], request["new"], request["old"]
    max_surge = resolve_limit(request["maxSurge"], replicas, round_up=True)
    max_unavailable = resolve_limit(request["maxUnavailable"], replicas, round_up=False)
    min_available = max(replicas - (max_unavailable if max_surge or max_unavailable else 1), 0)
    response = Response(new=new["spec"], old=[old_set["spec"] for old_set in old], reasons=[])
    machine_sets = [new, *old]
    if any(machine_set["spec"] != machine_set["replicas"] for machine_set in machine_sets):
        return response

    total = sum(machine_set["spec"] for machine_set in machine_sets)
    max_total = replicas + max_surge
    response["new"] = min(replicas, new["spec"] + max(max_total - total, 0))
    if response["new"] != new["spec"]:
        reason = f"new: total replicas {total} < replicas + maxSurge = {max_total}"
        response["reasons"].append(reason)
        return response

    available = sum(machine_set["available"] for machine_set in machine_sets)
    max_scale_down = total - new["spec"] + new["available"] - min_available
    for index, old_set in enumerate(old):
        # Unavailable Machines can be removed too, but only after their replacements are available.
        removable = available - min_available + old_set["spec"] - old_set["available"]
        new_is_available = new["available"] == new["spec"]
        min_scale_down = int(new_is_available and available < min_available)
        scale_down = min(old_set["spec"], max(removable, min_scale_down), max_scale_down)
        if scale_down > 0:
            response["old"][index] -= scale_down
            reason = f"old[{index}]: {available} available, minimum {min_available}"
            response["reasons"].append(reason)
            break
    return response


if __name__ == "__main__":
    for line in sys.stdin:
        print(json.dumps(compute_plan(json.loads(line))), flush=True)
