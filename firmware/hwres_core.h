// The reservoir core in software: its memories, its alarms, its injector and its step.
//
// The build defines HWRES_BITS, HWRES_LANES, HWRES_DEPTH, HWRES_WORDS, HWRES_BUFFER, HWRES_PROTECTION,
// HWRES_INJECTOR and HWRES_BUILD, which mean what the Verilog parameters of those names do.
#ifndef HWRES_CORE_H
#define HWRES_CORE_H

#include <stdbool.h>
#include <stdint.h>

#include "hwres_protocol.h"

#define HWRES_POWER_OF_TWO(n, least, most) ((n) >= (least) && (n) <= (most) && ((n) & ((n) - 1)) == 0)
#if HWRES_BITS != 12 && HWRES_BITS != 16 && HWRES_BITS != 18
#error "BITS must be 12, 16 or 18."
#elif !HWRES_POWER_OF_TWO(HWRES_LANES, 2, 16)
#error "LANES must be 2, 4, 8 or 16."
#elif !HWRES_POWER_OF_TWO(HWRES_DEPTH, 8, 2048) || HWRES_DEPTH * HWRES_LANES > 16384
#error "DEPTH must be a power of two from 8 to 2048, and DEPTH * LANES at most 16384."
#elif !HWRES_POWER_OF_TWO(HWRES_WORDS, 256, 32768) || !HWRES_POWER_OF_TWO(HWRES_BUFFER, 256, 32768)
#error "WORDS and BUFFER must be powers of two from 256 to 32768."
#elif HWRES_PROTECTION > 1
#error "The firmware has the protections none and detect."
#endif

#define HWRES_CELLS (HWRES_DEPTH * HWRES_LANES)
#define HWRES_MODEL_COLUMNS (HWRES_COLUMN_TERMS + HWRES_LANES)

// The memories may hold anything at power-up, and any field may be upset: every index is masked where
// it is used, so that no contents can lead outside this structure.
typedef struct {
  uint32_t tanh[256], program[HWRES_WORDS], terms[HWRES_WORDS][HWRES_LANES];
  uint32_t state[2][HWRES_CELLS];
  uint32_t faults[HWRES_INJECTOR ? HWRES_CELLS : 1];
  uint32_t history[HWRES_LINK_HISTORY], signature;
  uint32_t config[8];
  uint32_t checksums[HWRES_MODEL_COLUMNS];
  uint16_t injector[4], alarm_row;
  uint8_t alarms, alarm_column, current, committed;
} hwres_core;

// Clears the registers and leaves the memories. A watchdog's reset keeps the alarms and the injector.
void hwres_core_reset(hwres_core *core, bool by_watchdog);

uint32_t hwres_core_read(const hwres_core *core, uint8_t column, uint16_t row);

// With `inject` and the injector armed, the write leaves the model committed.
void hwres_core_write(hwres_core *core, uint8_t column, uint16_t row, uint32_t word, bool inject);

// Lets the core step, and records the checksums that each step compares the model with.
void hwres_core_commit(hwres_core *core);

uint32_t hwres_core_inputs(const hwres_core *core);
uint32_t hwres_core_outputs(const hwres_core *core);
void hwres_core_set_input(hwres_core *core, uint32_t item, uint32_t value);
uint32_t hwres_core_output(hwres_core *core, uint32_t item);

// Runs the program once. False if it never ends.
bool hwres_core_step(hwres_core *core);

// Notes the alarms and the signature in the history, as those after this step.
void hwres_core_record(hwres_core *core, uint16_t step);

#endif
