"""Starts or resumes a campaign in a folder."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from hwres.arrays import Codes
from hwres.boards.clocks import clock_for
from hwres.boards.records import find_board
from hwres.campaign import manifests, workers
from hwres.campaign.options import Options
from hwres.campaign.workers import Job, Part, Worker
from hwres.campaign.workload import DIVISOR_BITS, Workload
from hwres.compiler.sizing import sized_for
from hwres.device.device import Device
from hwres.errors import BadInput
from hwres.faults.device import connect
from hwres.files import PathLike, atomic_write, check_output_dir, exclusive
from hwres.model.model import Model
from hwres.protocol.hardware import Hardware
from hwres.records.results import INPUTS, MODEL, REPORT, RESULTS, Folder, Settings, read_part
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
    options, folder = options or Options(), Folder(check_output_dir(out))
    with ExitStack() as stack:
        device = stack.enter_context(_device(model, options))
        workload = workload_for(model, codes, options, device.hardware if device else None)
        settings = manifests.settings(workload, options, device)
        _check_folder(folder, settings)
        client = stack.enter_context(workers.cluster(options.scheduler))
        worker = Worker(workload, options, device)
        stack.enter_context(exclusive(folder.path, "campaign"))
        for scratch in (folder.path / RESULTS).glob(".*.partial.parquet"):
            scratch.unlink()
        _check_folder(folder, settings)
        if not folder.exists:
            folder.write_manifest(manifests.describe(worker, settings, command))
        manifest = folder.manifest()
        _store_inputs(folder, workload)

        def pending() -> Iterator[Part]:
            for number, ids in enumerate(worker.population.parts(manifest.part_size)):
                if _is_whole(folder.part(number), ids):
                    advance(len(ids), manifest.faults)
                else:
                    yield number, ids

        # Workers have other working folders, and compute for themselves what the workload has cached.
        paths = {name: path.resolve() for name in ("rtl", "bench") if (path := getattr(options, name))}
        job = Job(digest([repr(settings)]), replace(workload), replace(options, **paths))
        began = time.perf_counter()
        parts = -(-manifest.faults // manifest.part_size) - len(folder.parts())
        if client:
            results = workers.on_cluster(client, job, pending())
        else:
            results = workers.on_cores(worker, job, pending(), parts)
        for number, table in stack.enter_context(closing(results)):
            seconds = manifest.seconds + time.perf_counter() - began
            folder.write_part(number, table)
            folder.write_manifest(replace(manifest, seconds=seconds))
            advance(len(table), manifest.faults)
    return folder


def workload_for(model: Model, codes: Codes, options: Options, hardware: Hardware | None = None) -> Workload:
    """On `hardware` if it is given, else on the board's, else on a design that is sized for the model."""
    hardware = hardware or _board(model, options)
    hardware = hardware or sized_for(
        model, Hardware(protection=options.protection or "detect"), options.spares
    )
    rtl = Rtl.find(options.rtl)
    hardware, divisor_bits = replace(hardware, build=rtl.build), DIVISOR_BITS
    if options.board:
        board = find_board(options.board)
        divisor_bits = (
            clock_for(board, board.wanted_mhz(hardware.protection)).divisor(board.baud)[0].bit_length()
        )
    return Workload(
        model, np.array(codes[: options.steps], np.int32), hardware, rtl, options.window, divisor_bits
    )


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


def _check_folder(folder: Folder, settings: Settings) -> None:
    if folder.exists:
        began = folder.manifest().settings
        for name, value in settings.items():
            if began.get(name) != value:
                raise BadInput(
                    f"{folder.path} holds a campaign with {name} = {began.get(name)}, and this one has "
                    f"{value}; give it another folder"
                )
    else:
        # A campaign's files have fixed names, and must not take the place of the user's.
        for name in (RESULTS, MODEL, INPUTS, REPORT):
            if (folder.path / name).exists():
                raise BadInput(f"{folder.path} is no campaign's folder and already has {name}; give another")


def _store_inputs(folder: Folder, workload: Workload) -> None:
    """So that a fault can be replayed from the folder alone."""
    if not (folder.path / MODEL).exists():
        workload.model.save(folder.path / MODEL)
    if not (folder.path / INPUTS).exists():
        with atomic_write(folder.path / INPUTS, "wb") as file:
            np.save(file, workload.codes)


def _is_whole(path: Path, ids: Any) -> bool:
    """A part that a failing disk or a hand has damaged is run again."""
    try:
        return bool(read_part(path)["id"].to_pylist() == ids.tolist())
    except BadInput:
        return False
