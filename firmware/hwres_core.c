// Runs a memory image as the Verilog core does, and checks the memory that it runs from.
#include "hwres_core.h"

#include "hwres_arithmetic.h"

// Each kind of word has this many values. Its parity bits, if it has any, lie above them.
#define CHECK_BITS (2 * HWRES_PROTECTION)
#define VALUE_SPAN (UINT32_C(1) << HWRES_BITS)
#define TANH_SPAN (UINT32_C(1) << (2 * HWRES_BITS - 6))
#define PROGRAM_SPAN (UINT32_C(64) * HWRES_CELLS)
#define TERM_SPAN (VALUE_SPAN * HWRES_DEPTH)
#define RAW_SPAN (VALUE_SPAN << CHECK_BITS)
#define FAULT_SPAN (8 * RAW_SPAN)
#define CODE(word, span) ((word) & (((span) << CHECK_BITS) - 1))

#define ALARM(name) (1u << HWRES_ALARM_##name)
#define UNKNOWN_ROW 0xFFFF
// A program that has not met two words marked `last` by now is in a loop without one.
#define LONGEST_RUN (UINT32_C(2) * HWRES_WORDS)

static const uint32_t config_masks[8] = {
    [HWRES_CONFIG_START] = HWRES_WORDS - 1,
    [HWRES_CONFIG_LEAK] = VALUE_SPAN / 2 - 1,
    [HWRES_CONFIG_LANE_MASK] = (UINT32_C(1) << HWRES_LANES) - 1,
    [HWRES_CONFIG_INPUT_INDEX] = HWRES_DEPTH - 1,
    [HWRES_CONFIG_INPUT_LAST] = HWRES_DEPTH - 1,
    [HWRES_CONFIG_OUTPUT_CELL] = HWRES_CELLS - 1,
    [HWRES_CONFIG_OUTPUT_LAST] = HWRES_DEPTH - 1,
};

static uint32_t config(const hwres_core *core, unsigned row) { return core->config[row] & config_masks[row]; }

static int32_t signed_value(uint32_t word) {
  return (int32_t)((word % VALUE_SPAN) ^ (VALUE_SPAN / 2)) - (int32_t)(VALUE_SPAN / 2);
}

static bool is_last(uint32_t word) { return word / HWRES_CELLS & 8; }

static uint32_t next_address(uint32_t address, uint32_t word) {
  return (address + 1 + word % PROGRAM_SPAN / (16 * (uint32_t)HWRES_CELLS)) % HWRES_WORDS;
}

// ---- Checks

// Bit 0 is the parity of the even bits of a word, and bit 1 that of the odd ones.
static uint32_t parity(uint32_t word) {
  word ^= word >> 16;
  word ^= word >> 8;
  word ^= word >> 4;
  word ^= word >> 2;
  return word & 3;
}

static uint32_t encoded(uint32_t value) {
  value %= VALUE_SPAN;
  return HWRES_PROTECTION ? value | parity(value) << HWRES_BITS : value;
}

static void memory_alarm(hwres_core *core, unsigned column, uint32_t row) {
  if (!(core->alarms & ALARM(MEMORY))) {
    core->alarm_column = (uint8_t)column;
    core->alarm_row = (uint16_t)row;
  }
  core->alarms |= ALARM(MEMORY) | ALARM(UNCORRECTED);
}

// The data bits of a stored word, after checking it.
static inline uint32_t checked(hwres_core *core, uint32_t word, uint32_t span, unsigned column, uint32_t row) {
  if (HWRES_PROTECTION && parity(CODE(word, span))) memory_alarm(core, column, row);
  return word % span;
}

// Multiplying by an odd number loses nothing, so any change to one word changes the checksum.
static void add(uint32_t *checksum, uint32_t word) { *checksum = *checksum * UINT32_C(0x9E3779B1) + word; }

// Sums the configuration and the program's words, column by column, and keeps the sums. With `compare`,
// a sum that has changed raises the alarm: that catches the combinations of flips that parity misses.
// Retired words and lanes are left out, since they may be faulty.
static void sum_model(hwres_core *core, bool compare) {
  if (!HWRES_PROTECTION) return;
  uint32_t sums[HWRES_MODEL_COLUMNS], address = config(core, HWRES_CONFIG_START);
  const uint32_t lanes = config(core, HWRES_CONFIG_LANE_MASK);
  for (unsigned column = 0; column < HWRES_MODEL_COLUMNS; column++) sums[column] = column;
  for (unsigned row = 0; row < 8; row++) add(&sums[HWRES_COLUMN_CONFIG], config(core, row));
  for (uint32_t run = 0, ends = 0; run < LONGEST_RUN && ends < 2; run++) {
    const uint32_t word = CODE(core->program[address], PROGRAM_SPAN);
    add(&sums[HWRES_COLUMN_PROGRAM], word);
    for (unsigned lane = 0; lane < HWRES_LANES; lane++) {
      if (lanes >> lane & 1) add(&sums[HWRES_COLUMN_TERMS + lane], CODE(core->terms[address][lane], TERM_SPAN));
    }
    ends += is_last(word);
    address = next_address(address, word);
  }
  for (unsigned column = 0; column < HWRES_MODEL_COLUMNS; column++) {
    if (compare && sums[column] != core->checksums[column]) memory_alarm(core, column, UNKNOWN_ROW);
    core->checksums[column] = sums[column];
  }
}

// ---- The injector

static bool armed(const hwres_core *core) {
  return HWRES_INJECTOR && core->injector[HWRES_INJECTOR_KEY] == HWRES_LINK_KEY;
}

static uint32_t fault_of(hwres_core *core, uint32_t cell) {
  if (!armed(core)) return 0;
  return checked(core, core->faults[HWRES_INJECTOR ? cell : 0], FAULT_SPAN, HWRES_COLUMN_FAULTS, cell);
}

static uint32_t with_neuron_fault(const hwres_core *core, uint32_t fault, uint32_t value) {
  const uint32_t noise = core->injector[HWRES_INJECTOR_NOISE];
  switch (fault / RAW_SPAN) {
    case HWRES_MODE_FORCE: return fault;
    case HWRES_MODE_BYZANTINE: return fault ^ (noise << 16 | noise);
    default: return value;
  }
}

static uint32_t with_bit_fault(const hwres_core *core, uint32_t fault, uint32_t code) {
  const uint32_t mask = fault % RAW_SPAN;
  switch (fault / RAW_SPAN) {
    case HWRES_MODE_STUCK0: return code & ~mask;
    case HWRES_MODE_STUCK1: return code | mask;
    case HWRES_MODE_INTERMITTENT: return core->injector[HWRES_INJECTOR_NOISE] & 3 ? code : code ^ mask;
    default: return code;
  }
}

static void xorshift16(uint16_t *noise) {
  *noise ^= (uint16_t)(*noise << 7);
  *noise ^= *noise >> 9;
  *noise ^= (uint16_t)(*noise << 8);
}

// ---- The bus

void hwres_core_reset(hwres_core *core, bool by_watchdog) {
  for (unsigned row = 0; row < 8; row++) core->config[row] = 0;
  core->signature = core->current = core->committed = 0;
  if (by_watchdog) {
    core->alarms |= ALARM(UNCORRECTED) | ALARM(WATCHDOG) | ALARM(RESET);
    return;
  }
  for (unsigned row = 0; row < 4; row++) core->injector[row] = 0;
  core->alarm_row = core->alarm_column = 0;
  core->alarms = ALARM(RESET);
}

static uint32_t info(const hwres_core *core, unsigned row) {
  switch (row) {
    case HWRES_INFO_MAGIC: return HWRES_LINK_MAGIC;
    case HWRES_INFO_VERSION: return HWRES_LINK_VERSION;
    case HWRES_INFO_BUILD_HIGH: return (uint32_t)HWRES_BUILD >> 16;
    case HWRES_INFO_BUILD_LOW: return (uint32_t)HWRES_BUILD & 0xFFFF;
    case HWRES_INFO_BITS: return HWRES_BITS;
    case HWRES_INFO_LANES: return HWRES_LANES;
    case HWRES_INFO_DEPTH: return HWRES_DEPTH;
    case HWRES_INFO_WORDS: return HWRES_WORDS;
    case HWRES_INFO_BUFFER: return HWRES_BUFFER;
    case HWRES_INFO_PROTECTION: return HWRES_PROTECTION;
    case HWRES_INFO_INJECTOR: return HWRES_INJECTOR;
    case HWRES_INFO_COMMITTED: return core->committed != 0;
    case HWRES_INFO_ALARMS: return core->alarms;
    case HWRES_INFO_ALARM_COLUMN: return core->alarm_column;
    case HWRES_INFO_ALARM_ROW: return core->alarm_row;
    default: return 0;
  }
}

static bool is_terms(unsigned column) { return column >= HWRES_COLUMN_TERMS && column < HWRES_MODEL_COLUMNS; }

static unsigned buffer_of(const hwres_core *core, uint16_t row) {
  return (core->current ^ (unsigned)row / HWRES_CELLS) & 1;
}

// The host checks what it reads, and it reads retired words too, so a read raises no alarm.
uint32_t hwres_core_read(const hwres_core *core, uint8_t column, uint16_t row) {
  if (is_terms(column)) return CODE(core->terms[row % HWRES_WORDS][column - HWRES_COLUMN_TERMS], TERM_SPAN);
  switch (column) {
    case HWRES_COLUMN_CONFIG: return config(core, row % 8);
    case HWRES_COLUMN_TANH: return CODE(core->tanh[row % 256], TANH_SPAN);
    case HWRES_COLUMN_PROGRAM: return CODE(core->program[row % HWRES_WORDS], PROGRAM_SPAN);
    case HWRES_COLUMN_STATE: return core->state[buffer_of(core, row)][row % HWRES_CELLS] % VALUE_SPAN;
    case HWRES_COLUMN_RAW: return core->state[buffer_of(core, row)][row % HWRES_CELLS] % RAW_SPAN;
    case HWRES_COLUMN_INFO: return info(core, row % 16);
    case HWRES_COLUMN_SIGNATURE: return row % 2 ? core->signature & 0xFFFF : core->signature >> 16;
    case HWRES_COLUMN_HISTORY: return core->history[row % HWRES_LINK_HISTORY];
    default: return 0;
  }
}

void hwres_core_write(hwres_core *core, uint8_t column, uint16_t row, uint32_t word, bool inject) {
  const uint32_t cell = row % HWRES_CELLS;
  uint32_t *state = &core->state[buffer_of(core, row)][cell];
  if (column < HWRES_COLUMN_STATE && !(inject && armed(core))) core->committed = 0;
  if (is_terms(column)) core->terms[row % HWRES_WORDS][column - HWRES_COLUMN_TERMS] = word;
  switch (column) {
    case HWRES_COLUMN_CONFIG: core->config[row % 8] = word; break;
    case HWRES_COLUMN_TANH: core->tanh[row % 256] = word; break;
    case HWRES_COLUMN_PROGRAM: core->program[row % HWRES_WORDS] = word; break;
    case HWRES_COLUMN_STATE: *state = encoded(word); break;
    case HWRES_COLUMN_RAW: *state = with_bit_fault(core, fault_of(core, cell), word); break;
    case HWRES_COLUMN_INFO: core->alarms = 0; break;
    case HWRES_COLUMN_INJECTOR: core->injector[row % 4] = (uint16_t)word; break;
    case HWRES_COLUMN_FAULTS: core->faults[HWRES_INJECTOR ? cell : 0] = word; break;
    default: break;
  }
}

void hwres_core_commit(hwres_core *core) {
  core->committed = 1;
  sum_model(core, false);
}

// ---- A step

static void write_every_bank(uint32_t *state, uint32_t index, uint32_t value) {
  for (unsigned lane = 0; lane < HWRES_LANES; lane++) state[index * HWRES_LANES + lane] = encoded(value);
}

uint32_t hwres_core_inputs(const hwres_core *core) { return config(core, HWRES_CONFIG_INPUT_LAST) + 1; }

uint32_t hwres_core_outputs(const hwres_core *core) { return config(core, HWRES_CONFIG_OUTPUT_LAST) + 1; }

void hwres_core_set_input(hwres_core *core, uint32_t item, uint32_t value) {
  const uint32_t index = (config(core, HWRES_CONFIG_INPUT_INDEX) + item) % HWRES_DEPTH;
  write_every_bank(core->state[0], index, value);
  write_every_bank(core->state[1], index, value);
}

uint32_t hwres_core_output(hwres_core *core, uint32_t item) {
  const uint32_t cell = (config(core, HWRES_CONFIG_OUTPUT_CELL) + item * HWRES_LANES) % HWRES_CELLS;
  return checked(core, core->state[core->current & 1][cell], VALUE_SPAN, HWRES_COLUMN_STATE, cell);
}

// The code word that ends a neuron's row.
static uint32_t neuron(hwres_core *core, uint32_t action, uint32_t cell, int64_t sum, int32_t old) {
  int32_t value = action == HWRES_ACTION_PRUNED ? 0 : hwres_saturate(old, HWRES_BITS);
  if (action == HWRES_ACTION_NEURON) {
    const uint8_t segment = hwres_segment(sum, HWRES_BITS);
    const uint32_t entry = checked(core, core->tanh[segment], TANH_SPAN, HWRES_COLUMN_TANH, segment);
    value = hwres_neuron(sum, entry, old, (int32_t)config(core, HWRES_CONFIG_LEAK), HWRES_BITS);
  }
  const uint32_t fault = fault_of(core, cell);
  return with_bit_fault(core, fault, encoded(with_neuron_fault(core, fault, (uint32_t)value)));
}

// The signature after one more stored word: a step of xorshift32, then the word.
static uint32_t folded(uint32_t signature, uint32_t word) {
  signature ^= signature << 13;
  signature ^= signature >> 17;
  signature ^= signature << 5;
  return signature ^ word;
}

void hwres_core_record(hwres_core *core, uint16_t step) {
  core->history[step % HWRES_LINK_HISTORY] = (uint32_t)core->alarms << 24 | (core->signature & 0xFFFFFF);
}

bool hwres_core_step(hwres_core *core) {
  const uint32_t lanes = config(core, HWRES_CONFIG_LANE_MASK), *source = core->state[core->current & 1];
  uint32_t address = config(core, HWRES_CONFIG_START), *fresh = core->state[~core->current & 1];
  int64_t sum = 0;
  for (uint32_t run = 0, ends = 0; ends < 2; run++) {
    if (run == LONGEST_RUN) return false;
    const uint32_t word = checked(core, core->program[address], PROGRAM_SPAN, HWRES_COLUMN_PROGRAM, address);
    const uint32_t cell = word % HWRES_CELLS, action = word / HWRES_CELLS & 7;
    int32_t own = 0;
    for (unsigned lane = 0; lane < HWRES_LANES; lane++) {
      if (!(lanes >> lane & 1)) continue;
      const uint32_t term = checked(core, core->terms[address][lane], TERM_SPAN, HWRES_COLUMN_TERMS + lane, address);
      if (action == HWRES_ACTION_IDLE) continue;
      const uint32_t from = term / VALUE_SPAN * HWRES_LANES + lane;
      const int32_t value = signed_value(checked(core, source[from], VALUE_SPAN, HWRES_COLUMN_STATE, from));
      sum += (int64_t)signed_value(term) * value;
      if (lane == cell % HWRES_LANES) own = value;
    }
    if (action == HWRES_ACTION_OUTPUT) {
      write_every_bank(fresh, cell / HWRES_LANES, (uint32_t)hwres_output(sum, HWRES_BITS));
    } else if (action > HWRES_ACTION_OUTPUT) {
      fresh[cell] = neuron(core, action, cell, sum, own);
      if (action == HWRES_ACTION_NEURON) core->signature = folded(core->signature, fresh[cell] % VALUE_SPAN);
    }
    if (action != HWRES_ACTION_MORE) sum = action == HWRES_ACTION_CARRY ? hwres_carry(sum, HWRES_BITS) : 0;
    if (is_last(word)) {
      ends++;
      source = fresh;
      sum = 0;
    }
    address = next_address(address, word);
  }
  core->current ^= 1;
  if (armed(core)) xorshift16(&core->injector[HWRES_INJECTOR_NOISE]);
  sum_model(core, true);
  return true;
}
