"""The cocotb engine: the slow reference, in which Python drives the UART pins and writes the faults."""

import json
import shutil
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hwres.campaign.engines import Engine
from hwres.campaign.forces import pokes_of
from hwres.campaign.roles import TOP, role_of
from hwres.campaign.simulation import DIVISOR, Simulation
from hwres.campaign.verdicts import Observations, Seen
from hwres.errors import CheckFailed
from hwres.faults.lowering import seed_of
from hwres.faults.spec import Fault
from hwres.toolchain import cocotb


class CocotbEngine(Engine):
    """Runs sim/campaign/bench.py, or a module of the user's that builds on it.

    A fault starts from the fault-free flip-flops and memories at the beginning of its request.
    """

    def __init__(self, simulation: Simulation, simulator: str, bench: Path | None = None) -> None:
        super().__init__(simulation)
        rtl, self._bench = self.workload.rtl, bench
        design = cocotb.BenchDesign(TOP, rtl.sources, self.workload.parameters, [rtl.folder])
        self._compiled = cocotb.build(design, "icarus" if simulator == "icarus" else "verilator")

    def observe(self, faults: Sequence[Fault], into: Observations) -> None:
        workload = self.workload
        settings = {
            "divisor": DIVISOR,
            "bits": workload.model.bits,
            "block": workload.block,
            "patience": workload.patience,
            "babble": workload.babble,
            "requests": [request.hex() for request in workload.requests],
            "expected": workload.expected.tolist(),
            "trials": [self._trial(fault) for fault in faults],
        }
        with TemporaryDirectory() as scratch:
            folder, module = Path(scratch), "sim.campaign.reference"
            if self._bench:
                module = "users_bench"
                shutil.copy(self._bench, folder / f"{module}.py")
            for outcome in self._compiled.run([module], folder, settings=settings):
                if outcome.status == "failed":
                    raise CheckFailed(f"the cocotb test {outcome.name} failed: {outcome.message}")
            if not (folder / "seen.json").exists():
                raise CheckFailed(f"{self._bench} has no test that awaits Bench.run")
            for number, seen in enumerate(json.loads((folder / "seen.json").read_text())):
                into.seen[number] = [seen[column.name.lower()] for column in Seen]
                into.errors[number] = seen["errors"]

    def _trial(self, fault: Fault) -> dict[str, Any]:
        simulation, sites = self.simulation, self.simulation.sites
        cycle, last = simulation.cycle_of(fault), simulation.last_request(fault)
        first = simulation.request_at(cycle)
        return {
            "spec": str(fault),
            "first_request": first,
            "last_request": last,
            "cycle": cycle - int(simulation.requests[first]),
            "horizon": fault.step + self.workload.window,
            "seed": seed_of(fault),
            "pokes": [
                (sites.all[poke.site].name, poke.word, poke.bit, poke.kind.name.lower(), bool(poke.held))
                for poke in pokes_of(fault, self.workload.image, sites)
            ],
            "before": self._contents(first, every=True),
            "after": self._contents(last + 1, every=False),
        }

    def _contents(self, request: int, every: bool) -> dict[str, list[int]]:
        """The fault-free words, as a request begins, of every site or of those in which damage can last."""
        simulation = self.simulation
        simulation.rewind(simulation.requests[request])
        return {
            site.name: simulation.peek(site) for site in simulation.sites.all if every or role_of(site).lasts
        }
