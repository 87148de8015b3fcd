#!/usr/bin/env python3
"""Prints random scenarios with Flink's answers: record.py SEED COUNT."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from scenarios import scenarios


def loses_contents(scenario: dict[str, Any], holds_state: bool) -> bool:
    """Whether Flink forgot a session's contents, as in dynamic-gap-equal-window of faults.jsonl.

    They are then still in its state after every window has closed.
    """
    return holds_state and scenario["window"]["type"] == "dynamic_session"


def record(seed: str, count: int) -> None:
    oracle = subprocess.run(
        [Path(__file__).resolve().with_name("flink"), "Oracle"],
        input="".join(f"{line}\n" for line in scenarios(seed, count)),
        env={"JAVA_OPTS": "-Xmx1g", **os.environ},
        stdout=subprocess.PIPE,
        encoding="utf-8",
        check=False,
    )
    answers = oracle.stdout.splitlines()
    if oracle.returncode != 0 or len(answers) != count:
        sys.exit(f"Flink answered {len(answers)} of {count} scenarios")
    left_out = 0
    for line in answers:
        scenario = json.loads(line)
        if "error" in scenario["expect"]:
            sys.exit(f"Flink failed on {line}")
        if loses_contents(scenario, scenario["expect"].pop("holds_state")):
            left_out += 1
        else:
            print(json.dumps(scenario, separators=(",", ":")))
    print(f"{left_out} left out, in which Flink loses a session's contents", file=sys.stderr)


if __name__ == "__main__":
    record(sys.argv[1], int(sys.argv[2]))
