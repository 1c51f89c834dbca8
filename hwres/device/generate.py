"""Writes the protocol table as a Verilog include, a C header and a page of the manual.

Run `python -m hwres.device.generate` in a checkout after changing `protocol.py`.
"""

from pathlib import Path

from hwres.protocol.table import TABLES

_NOTICE = "Generated from hwres/protocol/table.py by `python -m hwres.device.generate`. Do not edit."


def _defines(mark: str, guard: str) -> str:
    lines = [f"// {_NOTICE}", f"{mark}ifndef {guard}", f"{mark}define {guard}"]
    for prefix, table in TABLES.items():
        lines += ["", *(f"{mark}define HWRES_{prefix}_{member.name} {member.value}" for member in table)]
    return "\n".join([*lines, "", f"{mark}endif", ""])


def _manual() -> str:
    lines = [
        "# Protocol constants",
        "",
        f"<!-- {_NOTICE} -->",
        "",
        "[Protocol](protocol.md) explains their use.",
    ]
    for prefix, table in TABLES.items():
        lines += [
            "",
            f"## {prefix}",
            "",
            f"{table.__doc__}",
            "",
            "| Name | Value | Meaning |",
            "|---|---|---|",
        ]
        for member in table:
            value = f"0x{member.value:X}" if member.value > 99 else member.value
            lines.append(f"| `{member.name}` | {value} | {member.meaning} |")
    return "\n".join([*lines, ""])


def generated() -> dict[str, str]:
    """The text of each generated file, by its path in the checkout."""
    return {
        "rtl/hwres_protocol.svh": _defines("`", "HWRES_PROTOCOL_SVH"),
        "firmware/hwres_protocol.h": _defines("#", "HWRES_PROTOCOL_H"),
        "docs/protocol-constants.md": _manual(),
    }


if __name__ == "__main__":
    for name, text in generated().items():
        Path(name).write_text(text, encoding="utf-8")
