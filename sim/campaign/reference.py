"""The test that `hwres campaign --engine cocotb` runs. A module given with --bench takes its place."""

import cocotb

from sim.bench import Handle
from sim.campaign.bench import Bench


@cocotb.test()
async def campaign(dut: Handle) -> None:
    await Bench(dut).run()
