import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

import relate
from tests.core.scaling import on_ranks

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface"),
    pytest.mark.filterwarnings("ignore::relate.RelateWarning"),
]


def test_two_ranks_under_torchrun(table, tmp_path):
    """One test, since starting the processes is most of its time."""
    table.to_csv(tmp_path / "table.csv", index=False)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    # The ranks are forked from a launcher that has imported what they need, so that it is imported once.
    torchrun = [
        sys.executable,
        "-c",
        f"import {on_ranks.__name__}, torch.distributed.run; torch.distributed.run.main()",
        "--start-method=fork",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
    ]
    run = subprocess.run(
        [*torchrun, f"--master-port={port}", "--run-path", on_ranks.__file__, str(tmp_path)],
        cwd=Path(__file__).parents[3],
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert run.returncode == 0, run.stderr

    alone = on_ranks.gradients()
    assert len(alone) == 9
    assert all(values.abs().sum() > 0 for values in alone.values())
    for rank in (0, 1):
        torch.testing.assert_close(load_file(tmp_path / f"gradients-{rank}"), alone, rtol=1e-5, atol=1e-7)

    first, second = (load_file(tmp_path / f"fits-{rank}") for rank in (0, 1))
    torch.testing.assert_close(first, second, rtol=0, atol=0)
    torch.testing.assert_close(first["resumed"], first["whole"], rtol=0, atol=0)
    assert first["refits"] == 3
    assert [path.name for path in tmp_path.glob("model-*")] == ["model-0.relate"]
    assert relate.load(tmp_path / "model-0.relate").score(table, table.y) > 0.85
    for rank in (0, 1):
        assert "The ranks differ in 'data'" in (tmp_path / f"refusal-{rank}.txt").read_text()
