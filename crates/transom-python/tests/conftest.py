"""The samples, and the command whose answers the package must give."""

import os
import subprocess
from collections.abc import Callable
from pathlib import Path

import pyarrow as pa
import pytest

ROOT = Path(__file__).parents[3]


@pytest.fixture(scope="session")
def root() -> Path:
    return ROOT


@pytest.fixture(scope="session")
def access() -> Path:
    return ROOT / "samples/access.csv"


@pytest.fixture(scope="session")
def command() -> Callable[..., pa.Table]:
    """Runs the command that `TRANSOM` names, or else the workspace's debug build."""

    def run(*words: str | Path) -> pa.Table:
        program = os.environ.get("TRANSOM", ROOT / "target/debug/transom")
        output = subprocess.run([program, *words, "--to=arrows", "--quiet"], stdout=subprocess.PIPE, check=True)
        return pa.ipc.open_stream(output.stdout).read_all()

    return run
