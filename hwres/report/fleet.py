"""The page of a fleet's run: its guidance graph, error against failure probability, and load."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import FancyArrowPatch
from matplotlib.ticker import PercentFormatter

from hwres.fleet.graph import POLICIES, Graph
from hwres.fleet.serving import Fleet
from hwres.fleet.settings import HOST
from hwres.report import figures
from hwres.report.page import Page, Tile, number

_LABEL = 18  # characters of a name in a drawing


def fleet_page(fleet: Fleet) -> Page:
    graph = fleet.plan.record.graph
    policy = fleet.service.policy
    total = fleet.load.total()
    page = Page(f"Fleet of {len(graph.own_errors)} nodes", f"Policy {policy}: {POLICIES[policy]}")
    on_host = sum(rows for (_, server), rows in fleet.load.items() if server == HOST)
    at_home = sum(rows for (stream, server), rows in fleet.load.items() if server == stream)
    page.tiles(
        [
            Tile("Rows served", total),
            Tile("Failovers", fleet.failovers, tone="warn" if fleet.failovers else "good"),
            Tile("By surrogates", total - at_home - on_host, "rows"),
            Tile("By the host", on_host, "rows, with no device up", "warn" if on_host else "plain"),
        ]
    )
    _load(page, fleet)
    _graph(page, graph)
    _failure_curves(page, graph, fleet.service.share)
    if fleet.events:
        page.heading("Events")
        page.table(
            ["Step", "Node", "Event", "Detail"], [(e.step, e.node, e.what, e.detail) for e in fleet.events]
        )
    return page


def _load(page: Page, fleet: Fleet) -> None:
    names = list(fleet.plan.own)
    servers = [*names, HOST]
    own = np.array([fleet.load[server, server] for server in servers])
    taken = np.array([sum(fleet.load[name, server] for name in names) for server in servers]) - own
    page.heading("Load per node")
    with page.figure("Rows that each device answered.", height=1 + 0.3 * len(servers)) as axes:
        axes.barh(range(len(servers)), own, color=figures.BLUE, label="its own stream")
        axes.barh(range(len(servers)), taken, left=own, color=figures.ORANGE, label="others' streams")
        axes.set_yticks(range(len(servers)), [server[:_LABEL] for server in servers])
        axes.set(xlabel="rows")
        axes.invert_yaxis()
        figures.legend(axes)
    page.table(
        ["Stream", "RMSE in this run", "Planned, with no failure", "Rows served elsewhere"],
        [
            (
                name,
                fleet.errors[name],
                fleet.plan.record.graph.own_errors[name],
                sum(fleet.load[name, server] for server in servers if server != name),
            )
            for name in names
        ],
        "Errors are in each target's units, on rows that were not trained on.",
    )


def _graph(page: Page, graph: Graph) -> None:
    page.heading("Guidance graph")
    caption = (
        "An arrow runs from a surrogate to the node that it stands in for: solid for the best, with its "
        "strategy and test RMSE, and dotted for the second best. Among equals, the less loaded serves."
    )
    with page.figure(caption, height=3.5 + 0.15 * len(graph.own_errors)) as axes:
        _draw(axes, graph)
    edges = [edge for name in graph.own_errors for edge, _ in graph.choices(name, "enhanced", 0)]
    page.table(
        [
            "Failed",
            "Surrogate",
            "Strategy",
            "Rate",
            "Bytes shared",
            "Validation",
            "Test",
            "Surrogate's own model",
        ],
        [
            (e.failed, e.surrogate, e.strategy, e.rate, e.bytes, e.error, e.test_error, e.local_error)
            for e in edges
        ],
        "RMSE on the failed node's stream. Validation rows chose the strategy, and test rows nothing.",
    )
    page.table(
        ["Failed", "Surrogate", *edges[0].tried],
        [(edge.failed, edge.surrogate, *edge.tried.values()) for edge in edges],
        "Each strategy's validation RMSE at its best mixing rate.",
    )


def _draw(axes: Axes, graph: Graph) -> None:
    names = list(graph.own_errors)
    places = dict(zip(names, -np.exp(-2j * np.pi * (np.arange(len(names)) + 0.5) / len(names)), strict=True))
    places = {name: 2.2 * place.real + 1j * place.imag for name, place in places.items()}
    box = {"boxstyle": "round,pad=0.5", "facecolor": "#e8f1f8", "edgecolor": figures.BLUE}
    labels = {
        name: axes.text(place.real, place.imag, name[:_LABEL], ha="center", va="center", bbox=box)
        for name, place in places.items()
    }
    for name in names:
        for rank, (edge, _) in enumerate(graph.choices(name, "balanced", 0)):
            start, end = places[edge.surrogate], places[name]
            axes.add_patch(
                FancyArrowPatch(
                    (start.real, start.imag),
                    (end.real, end.imag),
                    arrowstyle="-|>",
                    connectionstyle="arc3,rad=0.15",
                    mutation_scale=14,
                    patchA=labels[edge.surrogate].get_bbox_patch(),
                    patchB=labels[name].get_bbox_patch(),
                    color=figures.GREY if rank else figures.INK,
                    linestyle=":" if rank else "-",
                    zorder=4,
                )
            )
            if not rank:
                at = start + (end - start) * (0.6 - 0.072j)  # on the arc, nearer its head
                text = f"{edge.strategy} {number(edge.test_error)}"
                white = {"facecolor": "white", "edgecolor": "none", "pad": 1}
                axes.text(at.real, at.imag, text, ha="center", va="center", size=8, bbox=white, zorder=5)
    axes.set(xlim=(-2.8, 2.8), ylim=(-1.2, 1.2), aspect="equal")
    axes.set_axis_off()


def _failure_curves(page: Page, graph: Graph, share: float) -> None:
    page.heading("Error against failure probability")
    caption = (
        "The nodes' mean RMSE to expect if each request finds its node down with this probability and its "
        "surrogates up, from the plan's test rows. Policies that do equally well lie on one another."
    )
    chances = np.linspace(0, 1, 101)
    curves = np.array([[graph.expected_error(policy, p, share) for p in chances] for policy in POLICIES])
    with page.figure(caption, height=3.2) as axes:
        for policy, curve, style in zip(POLICIES, curves, ("-", "-", "--", ":"), strict=True):
            axes.plot(chances, curve, style, label=policy, linewidth=1.8)
        wide = 0 < 20 * curves.min() < curves.max()
        axes.set(xlabel="failure probability", ylabel="RMSE", yscale="log" if wide else "linear")
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        figures.legend(axes)
