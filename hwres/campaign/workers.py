"""Runs the parts of a campaign on hwres's own design, with the engine that the options choose."""

from dataclasses import replace
from typing import Any

import numpy as np

from hwres.campaign import manifests
from hwres.campaign.engines import AuditedEngine, Engine, RtlEngine
from hwres.campaign.golden_engines import AutoEngine, ModelEngine
from hwres.campaign.interface import Method
from hwres.campaign.options import Options
from hwres.campaign.parts import Part, PartResult, PartRunner
from hwres.campaign.population import Population
from hwres.campaign.simulation import Simulation
from hwres.campaign.stored import store_workload
from hwres.campaign.workload import Workload
from hwres.device.device import Device
from hwres.records.results import Folder, Manifest, to_table
from hwres.toolchain.rtl import Rtl


class Worker(PartRunner):
    def __init__(
        self, workload: Workload, options: Options, device: Device | None = None, across_copies: bool = True
    ) -> None:
        self.simulation = Simulation(workload)
        super().__init__(options, Population(self.simulation, options, across_copies))
        self.engine = self._engine(device)

    def run(self, part: Part) -> PartResult:
        number, ids = part
        drawn = self.population.draw(ids)
        steps = np.array(drawn.columns["step"])
        verdicts = self.engine.run(drawn.faults).verdicts(steps, self.engine.workload, self.options.tolerance)
        return number, to_table(drawn.columns | verdicts)

    def describe(self, settings: dict[str, Any], command: str) -> Manifest:
        return manifests.describe(self.simulation, self.population, self.options, settings, command)

    def store(self, folder: Folder, manifest: Manifest) -> None:
        store_workload(folder, manifest, self.simulation.workload)

    def _engine(self, device: Device | None) -> Engine:
        simulation = self.simulation
        options = self.options
        if device:
            from hwres.campaign.on_device import DeviceEngine

            return DeviceEngine(simulation, device)
        if options.runs_on == "cocotb":
            from hwres.campaign.in_cocotb import CocotbEngine

            return CocotbEngine(simulation, options.simulator, options.bench)
        if options.runs_on == "restart":
            return RtlEngine(simulation, Method.RESTART)
        is_stock = simulation.workload.is_stock
        if not (is_stock or options.trust_rtl):
            return RtlEngine(simulation, Method.EQUAL)
        # The golden model alone would say nothing of changed RTL.
        if options.runs_on == "model" and is_stock:
            return ModelEngine(simulation)
        engine = (
            RtlEngine(simulation, Method.CONVERGE) if options.runs_on == "rtl" else AutoEngine(simulation)
        )
        return engine if is_stock else AuditedEngine(engine)


def worker_elsewhere(workload: Workload, options: Options, across_copies: bool) -> Worker:
    """For another process, perhaps on a machine that has hwres's own sources in another place."""
    return Worker(replace(workload, rtl=Rtl.find(options.rtl)), options, across_copies=across_copies)
