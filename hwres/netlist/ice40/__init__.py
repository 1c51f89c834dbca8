"""The bitstream of an iCE40 UP5K as a circuit, and what an upset of each of its bits does to that circuit."""
