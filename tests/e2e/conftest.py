import contextlib
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")
from harness import Daemon  # noqa: E402


@pytest.fixture
def start_daemon():
    """Starts daemons, each in a folder of its own with a path short enough for a socket."""
    with tempfile.TemporaryDirectory(prefix="tacho-") as root, contextlib.ExitStack() as stack:
        Path(root).chmod(0o755)
        daemons = []

        def start(*flags, **options):
            folder = Path(root) / str(len(daemons))
            folder.mkdir()
            daemons.append(Daemon(folder, *flags, **options))
            stack.callback(daemons[-1].start().stop)
            return daemons[-1]

        yield start


@pytest.fixture
def daemon(start_daemon):
    return start_daemon()
