import gc
import os
from pathlib import Path

import matplotlib
import pytest

matplotlib.use("Agg")
gc.set_threshold(50_000)  # each full search for garbage goes through all of torch's objects


@pytest.fixture(scope="session")
def data_folder():
    """The folder of public data sets, which is not part of the project."""
    folder = Path(os.environ.get("RELATE_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("no folder of real data; set RELATE_DATA to one")
    return folder
