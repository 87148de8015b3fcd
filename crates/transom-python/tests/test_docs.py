"""The examples of the manual and the READMEs."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize("page", ["docs/python.md", "README.md", "crates/transom-python/README.md"])
def test_the_examples_run(page: str, root: Path, tmp_path: Path) -> None:
    blocks = re.findall(r"^```python\n(.*?)^```", (root / page).read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)
    assert blocks
    shutil.copytree(root / "samples", tmp_path / "samples")
    subprocess.run([sys.executable, "-W", "error::UserWarning", "-c", "\n".join(blocks)], cwd=tmp_path, check=True)


def test_no_other_package_is_needed(access: Path) -> None:
    program = f"""
import sys
sys.modules.update(dict.fromkeys(["pandas", "polars", "pyarrow", "duckdb", "numpy"]))
import transom
hours = transom.tumble({str(access)!r}, "1h")
days = transom.tumble(hours, "1d", time="window_start", aggregate="sum(count)")
assert days.counts.read == len(hours) > 0
"""
    subprocess.run([sys.executable, "-c", program], check=True)
