"""Starts or resumes a campaign in a folder."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from hwres.arrays import Codes
from hwres.boards.clocks import clock_for
from hwres.boards.records import find_board
from hwres.campaign import manifests, workers
from hwres.campaign.options import Options
from hwres.campaign.population import Population
from hwres.campaign.stored import store_workload
from hwres.campaign.workers import Job, Part, Worker
from hwres.campaign.workload import DIVISOR_BITS, Workload
from hwres.compiler.sizing import sized_for
from hwres.device.device import Device
from hwres.errors import BadInput, DoesNotFit
from hwres.faults.device import connect
from hwres.files import PathLike, check_output_dir, exclusive
from hwres.model.model import Model
from hwres.protocol.hardware import Hardware
from hwres.records.results import (
    INPUTS,
    MODEL,
    REPORT,
    RESULTS,
    CampaignSettings,
    Folder,
    Manifest,
    read_part,
)
from hwres.toolchain.cache import digest
from hwres.toolchain.rtl import Rtl


def run_campaign(
    model: Model,
    codes: Codes,
    out: PathLike,
    options: Options | None = None,
    *,
    command: str = "",
    advance: Callable[[int, int], None] = lambda done, total: None,
) -> Folder:
    """Try faults on `model` as it runs the input `codes` of `model.encode`, and write the results to `out`.

    What `out` already holds of the same campaign is kept. `advance` is told of each part, with the total.
    """
    options = options or Options()
    folder = Folder(check_output_dir(out))
    with ExitStack() as stack:
        device = stack.enter_context(_device(model, options))
        workload = workload_for(model, codes, options, device.hardware if device else None)
        settings = manifests.settings(workload, options, device)
        across_copies = _check_folder(folder, settings)
        client = stack.enter_context(workers.cluster(options.scheduler))
        worker = Worker(workload, options, device, across_copies)

        # Nothing is written until all that can be refused has been tried.
        stack.enter_context(exclusive(folder.path, "campaign"))
        if _check_folder(folder, settings) != across_copies:
            raise BadInput(f"another campaign has just begun in {folder.path}")
        done = _finished_parts(folder, worker.population) if folder.exists else set()
        manifest = _begin(folder, worker, settings, command)

        def pending() -> Iterator[Part]:
            for number, ids in enumerate(worker.population.parts(manifest.part_size, manifest.faults)):
                if number in done:
                    advance(len(ids), manifest.faults)
                else:
                    yield number, ids

        # Other processes have other working folders, and compute for themselves what the workload has cached.
        paths = {name: path.resolve() for name in ("rtl", "bench") if (path := getattr(options, name))}
        key = digest([repr(settings), repr(across_copies)])
        job = Job(key, replace(workload), replace(options, **paths), across_copies)
        began = time.perf_counter()
        if client:
            results = workers.on_cluster(client, job, pending())
        else:
            parts_left = math.ceil(manifest.faults / manifest.part_size) - len(done)
            results = workers.on_cores(worker, job, pending(), parts_left)
        for number, table in stack.enter_context(closing(results)):
            seconds = manifest.seconds + time.perf_counter() - began
            folder.write_part(number, table)
            folder.write_manifest(replace(manifest, seconds=seconds))
            advance(len(table), manifest.faults)
    return folder


def workload_for(model: Model, codes: Codes, options: Options, hardware: Hardware | None = None) -> Workload:
    """On `hardware` if it is given, else on the board's, else on a design that is sized for the model."""
    hardware = hardware or _board(model, options)
    if hardware is None:
        hardware = sized_for(model, Hardware(protection=options.protection or "detect"), options.spares)
    divisor_bits = DIVISOR_BITS
    if options.board:
        board = find_board(options.board)
        clock = clock_for(board, board.wanted_mhz(hardware.protection))
        whole_cycles, _ = clock.divisor(board.baud)
        divisor_bits = whole_cycles.bit_length()
    rtl = Rtl.find(options.rtl)
    hardware = replace(hardware, build=rtl.build)
    codes = np.array(codes[: options.steps], np.int32)
    workload = Workload(model, codes, hardware, rtl, options.window, divisor_bits)
    if options.spares:
        free = len(workload.image.placement.free_cells(model, hardware))
        if options.spares > free:
            raise DoesNotFit(
                f"--spares is {options.spares}, and this model leaves the design {free} free cells"
            )
    return workload


def _board(model: Model, options: Options) -> Hardware | None:
    return find_board(options.board).hardware(options.protection, bits=model.bits) if options.board else None


@contextmanager
def _device(model: Model, options: Options) -> Iterator[Device | None]:
    if options.runs_on != "device":
        yield None
        return
    wanted: dict[str, Any] = {"protection": options.protection, "spares": options.spares, "rtl": options.rtl}
    with connect(options.device, baud=options.baud, hardware=_board(model, options), **wanted) as device:
        if not device.hardware.injector:
            raise BadInput(f"the device on {options.device} was built without an injector")
        device.prepare(model)
        yield device


def _check_folder(folder: Folder, settings: CampaignSettings) -> bool:
    """Refuse a folder that holds anything but this campaign. Return whether its MBUs cross copies."""
    if not folder.exists:
        # A campaign's files have fixed names, and must not take the place of the user's.
        for name in (RESULTS, MODEL, INPUTS, REPORT):
            if (folder.path / name).exists():
                raise BadInput(f"{folder.path} is no campaign's folder and already has {name}; give another")
        return True
    manifest = folder.manifest()
    for name, value in settings.items():
        if (stored := manifest.settings.get(name)) != value:
            or_sources = ", or name the sources that it began with in --rtl" if name == "rtl" else ""
            raise BadInput(
                f"{folder.path} holds a campaign with {name} = {stored}, and this one has {value}; "
                f"give it another folder{or_sources}"
            )
    return manifest.mbus_cross_copies


def _begin(folder: Folder, worker: Worker, settings: CampaignSettings, command: str) -> Manifest:
    """Make the folder ready for results, whether it is new or was left by an interrupted campaign."""
    if folder.exists:
        manifest = replace(folder.manifest(), sizes=manifests.stratum_sizes(worker.population))
    else:
        manifest = manifests.describe(worker, settings, command)
    folder.write_manifest(manifest)
    store_workload(folder, manifest, worker.simulation.workload)
    return manifest


def _finished_parts(folder: Folder, population: Population) -> set[int]:
    """The parts that need not be run again. A damaged one is left out, and a foreign one is refused."""
    manifest = folder.manifest()
    unchecked = set(folder.parts())
    finished = set()
    for number, ids in enumerate(population.parts(manifest.part_size, manifest.faults)):
        path = folder.part(number)
        if not unchecked:
            break
        try:
            specs = read_part(path)["spec"].to_pylist()
        except BadInput:
            unchecked.discard(path)
            continue
        if tuple(specs) == population.draw(ids).columns["spec"]:
            unchecked.discard(path)
            finished.add(number)
    if unchecked:
        raise BadInput(
            f"{min(unchecked)} holds other faults than this campaign draws; remove it, or give another folder"
        )
    return finished
