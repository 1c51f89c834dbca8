"""Calls one method of cocotb's runner: `python -m hwres.toolchain.cocotb_launcher SIMULATOR METHOD JSON`.

The runner takes its tools and settings from the environment of its process, and ends that process when a
simulation fails. So hwres calls it in a process of its own.
"""

import json
import signal
import sys

from cocotb_tools.runner import get_runner

if __name__ == "__main__":
    simulator, method, arguments = sys.argv[1:]
    # The runner kills its simulator on KeyboardInterrupt.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        getattr(get_runner(simulator), method)(**json.loads(arguments))
    except (RuntimeError, ValueError) as error:
        sys.exit(str(error))
