"""What runs inside a simulator under cocotb: the benches, and the parts that they share."""
