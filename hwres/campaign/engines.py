"""What an engine is, the plain one that only simulates, and the audit of shortcuts on changed RTL."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from hwres.campaign.interface import Method
from hwres.campaign.simulation import Simulation
from hwres.campaign.verdicts import Observations
from hwres.errors import CheckFailed
from hwres.faults.spec import Fault

_AUDIT_EVERY = 64  # faults


class Engine(ABC):
    """Something that tries faults, each on its own, on the workload of `simulation`."""

    def __init__(self, simulation: Simulation) -> None:
        self.simulation = simulation
        self.workload = simulation.workload

    def run(self, faults: Sequence[Fault]) -> Observations:
        observations = Observations(len(faults), self.workload.model.outputs)
        self.observe(faults, observations)
        return observations

    @abstractmethod
    def observe(self, faults: Sequence[Fault], into: Observations) -> None: ...


class RtlEngine(Engine):
    """Simulates for as long as `method` says."""

    def __init__(self, simulation: Simulation, method: Method) -> None:
        super().__init__(simulation)
        self._method = method

    def observe(self, faults: Sequence[Fault], into: Observations) -> None:
        for number, fault in enumerate(faults):
            self.simulation.run(self.simulation.plan(fault), self._method, into, number)


class AuditedEngine(Engine):
    """Takes another engine's shortcuts on changed RTL, and runs a sample of the faults again without them."""

    def __init__(self, trusted: Engine) -> None:
        super().__init__(trusted.simulation)
        self._trusted = trusted
        self._exact = RtlEngine(trusted.simulation, Method.EQUAL)

    def observe(self, faults: Sequence[Fault], into: Observations) -> None:
        self._trusted.observe(faults, into)
        # Kinds and strata take turns by id, so a fixed stride could miss some of them altogether.
        rng = np.random.default_rng(len(faults))
        sample = rng.choice(len(faults), -(-len(faults) // _AUDIT_EVERY), replace=False)
        exact = self._exact.run([faults[number] for number in sample])
        differs = (exact.seen != into.seen[sample]).any(axis=1) | (exact.errors != into.errors[sample]).any(
            axis=1
        )
        if differs.any():
            raise CheckFailed(
                f"the shortcuts do not hold for this RTL: fault '{faults[sample[differs.argmax()]]}' ends "
                "differently without them; run the campaign without --trust-rtl"
            )
