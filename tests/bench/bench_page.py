"""From the end of a drag on the page's timeline to the painted view, in Chromium."""

import json
import statistics
import tempfile
from pathlib import Path

from harness import large_session, row
from support.page import run_in_browser, serve_page

# What people still take for an immediate answer.
TARGET_MS = 100


def time_drags(session: Path) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as workspace, serve_page(Path(workspace)) as address:
        times = json.loads(run_in_browser("drag-bench.ts", address=address, session=session))
    return {view: statistics.median(runs) for view, runs in times.items()}


def main() -> None:
    small = time_drags(large_session(10_000)).values()
    row("Page, drag to repaint on 10,000 samples", f"{min(small):.0f} to {max(small):.0f} ms")
    for view, median in time_drags(large_session()).items():
        row(f"Page, drag to repaint on 10 million samples: {view.lower()}", f"{median:.0f} ms",
            target=f"{TARGET_MS} ms", met=median <= TARGET_MS)


if __name__ == "__main__":
    main()
