"""Fault injection: the spec, where a fault lands, what it does there, and a device that suffers it.

`spec.parse` reads a spec, `lowering.lower` turns it into an effect, and `device.FaultyDevice` puts effects
into a running device. Campaigns and the cocotb benches use the same lowering.
"""
