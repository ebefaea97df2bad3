import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")
from harness import Daemon  # noqa: E402


@pytest.fixture
def start_daemon():
    """Starts daemons, each in a folder of its own with a path short enough for a socket."""
    with tempfile.TemporaryDirectory(prefix="tacho-") as root:
        Path(root).chmod(0o755)
        daemons = []

        def start(*flags, **options):
            folder = Path(root) / str(len(daemons))
            folder.mkdir()
            daemons.append(Daemon(folder, *flags, **options))
            return daemons[-1].start()

        yield start
        for daemon in daemons:
            daemon.stop()


@pytest.fixture
def daemon(start_daemon):
    return start_daemon()
