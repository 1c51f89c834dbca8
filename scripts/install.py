"""Make .venv and install the checkout into it, for venv.sh: `install.py STAMP TEXT EXTRAS`.

It uses only the standard library, since nothing else is there yet.
"""

import fcntl
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
PYTHON = VENV / "bin" / "python"


def succeeds(*command: str | Path, quiet: bool = False) -> bool:
    # No stdin: rows piped to `hwres run` must reach it.
    return not subprocess.run(command, cwd=ROOT, stdin=subprocess.DEVNULL, capture_output=quiet).returncode


def install(extras: str) -> str | None:
    """Returns what went wrong, if anything."""
    usable = PYTHON.exists() and succeeds(PYTHON, "-m", "pip", "--version", quiet=True)
    if not usable and not succeeds(sys.executable, "-m", "venv", VENV):
        return f"could not make {VENV}; Debian and Ubuntu need the package python3-venv"
    target = f".[{extras}]" if extras else "."
    print(f"Installing hwres ({target}) and its dependencies into {VENV}", flush=True)
    if not succeeds(PYTHON, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "-e", target):
        return "pip could not install the dependencies; its message is above"
    return None


def main(stamp: Path, text: str, extras: str) -> int:
    VENV.mkdir(exist_ok=True)
    with (VENV / "install.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if PYTHON.exists() and stamp.exists() and stamp.read_text() == text:
            return 0
        stamp.unlink(missing_ok=True)
        if problem := install(extras):
            print(f"hwres: {problem}")
            return 2
        stamp.write_text(text)
    return 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), *sys.argv[2:]))
