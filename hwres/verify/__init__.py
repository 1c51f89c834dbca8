"""`hwres verify`: the cocotb regression of the RTL, and the bring-up test of a board."""
