`define CHAIN_RESET 2'd2
