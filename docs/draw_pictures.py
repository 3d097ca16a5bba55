"""Run the guide's code, and keep the pictures that it saves: python docs/draw_pictures.py [PAGE ...]"""

import contextlib
import re
import shutil
import sys
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt

DOCS = Path(__file__).resolve().parent


def main() -> None:
    pages = [DOCS / "guide" / name for name in sys.argv[1:]] or sorted((DOCS / "guide").glob("*.md"))
    # A page may register a plugin, which every later report would run.
    for page in sorted(pages, key=lambda page: "@relate.register" in page.read_text(encoding="utf-8")):
        code = "\n".join(re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M))
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            exec(compile(code, str(page), "exec"), {"__name__": "__main__"})
            for picture in Path(folder).glob("*.png"):
                shutil.copy(picture, DOCS / "images")
        plt.close("all")


if __name__ == "__main__":
    main()
