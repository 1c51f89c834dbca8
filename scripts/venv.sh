# Sourced by the other scripts. Defines `use_venv [EXTRAS]`, which makes .venv, installs the checkout into it
# when pyproject.toml has changed, and puts it first on PATH. It never removes a package.
# Set PYTHON to choose the interpreter that .venv is made from.

root=$(CDPATH='' cd -- "$(dirname -- "$0")/.." && pwd)
venv=$root/.venv

find_python() {
    for candidate in ${PYTHON:+"$PYTHON"} python3 python3.14 python3.13 python3.12 python3.11 python; do
        if "$candidate" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            echo "$candidate"
            return
        fi
    done
    echo "hwres needs Python 3.11 or later, and none is on PATH" >&2
    exit 2
}

use_venv() {
    # The checkout's path is in the stamp because an editable install points at it.
    stamp=$venv/installed-${1:-base}
    wanted="$(cksum <"$root/pyproject.toml") $root"
    if [ ! -x "$venv/bin/python" ] || [ "$(cat "$stamp" 2>/dev/null)" != "$wanted" ]; then
        python=$(find_python)
        "$python" "$root/scripts/install.py" "$stamp" "$wanted" "${1:-}" >&2
    fi
    PATH=$venv/bin:$PATH
    export PATH
}

# Benchmarks compare single threads, and test workers already fill the cores.
one_thread() {
    export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1 NUMBA_NUM_THREADS=1
}
