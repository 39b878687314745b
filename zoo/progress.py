"""Progress bars that stay readable in a cluster's log file."""

import sys
from typing import Any

from tqdm import tqdm


def progress(description: str, **options: Any) -> tqdm:
    interval = 0.2 if sys.stderr.isatty() else 30
    options |= {"dynamic_ncols": True} if sys.stderr.isatty() else {"position": 0}
    options.setdefault("delay", 2)
    return tqdm(desc=description, mininterval=interval, miniters=1, leave=False, **options)
