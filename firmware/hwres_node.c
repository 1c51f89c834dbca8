// The protocol (docs/protocol.md): frames in, requests carried out on the core, frames out.
#include "hwres_node.h"

#define CRC_BYTES 4
#define CRC_START UINT32_C(0xFFFFFFFF)
#define CRC_GOOD UINT32_C(0xDEBB20E3)  // what any bytes followed by their own CRC leave
#define LARGEST_WORD 4

typedef struct {
  uint8_t op, size, column;
  uint16_t row, stop;
  const uint8_t *next, *end;  // what is left of the payload
} request;

// ---- Frames

// CRC-32 as in zlib, four bits at a time.
#define CRC_BIT(crc) ((crc) >> 1 ^ ((crc) & 1 ? UINT32_C(0xEDB88320) : 0))
#define CRC_NIBBLE(n) CRC_BIT(CRC_BIT(CRC_BIT(CRC_BIT((uint32_t)(n)))))
#define CRC_FOUR(n) CRC_NIBBLE(n), CRC_NIBBLE(n + 1), CRC_NIBBLE(n + 2), CRC_NIBBLE(n + 3)

static uint32_t crc_byte(uint32_t crc, uint8_t byte) {
  static const uint32_t table[16] = {CRC_FOUR(0), CRC_FOUR(4), CRC_FOUR(8), CRC_FOUR(12)};
  crc ^= byte;
  crc = crc >> 4 ^ table[crc & 15];
  return crc >> 4 ^ table[crc & 15];
}

// The bytes that travel as ESC and a code. Their codes count up from ESC_END.
#define ESCAPES 3
static const uint8_t special[ESCAPES] = {HWRES_LINK_END, HWRES_LINK_ESC, HWRES_LINK_CAN};

static void send_byte(hwres_node *node, uint8_t byte) {
  node->reply_crc = crc_byte(node->reply_crc, byte);
  for (unsigned kind = 0; kind < ESCAPES; kind++) {
    if (byte != special[kind]) continue;
    hwres_port_send(HWRES_LINK_ESC);
    byte = (uint8_t)(HWRES_LINK_ESC_END + kind);
    break;
  }
  hwres_port_send(byte);
}

static void send_word(hwres_node *node, uint32_t word, unsigned size) {
  while (size--) send_byte(node, (uint8_t)(word >> 8 * size));
}

static void end_frame(hwres_node *node, unsigned status) {
  send_byte(node, node->number);
  send_word(node, node->step, 2);
  send_byte(node, (uint8_t)status);
  send_byte(node, node->core.alarms);
  const uint32_t crc = ~node->reply_crc;
  for (unsigned byte = 0; byte < CRC_BYTES; byte++) send_byte(node, (uint8_t)(crc >> 8 * byte));
  hwres_port_send(HWRES_LINK_END);
  node->reply_crc = CRC_START;
}

static void await_request(hwres_node *node) {
  node->length = node->escaped = node->damaged = 0;
  node->request_crc = node->reply_crc = CRC_START;
}

// ---- Requests

// False if the payload ends before the word does.
static bool take_word(request *asked, uint32_t *word) {
  if (asked->end - asked->next < asked->size) return false;
  *word = 0;
  for (unsigned byte = 0; byte < asked->size; byte++) *word = *word << 8 | *asked->next++;
  return true;
}

static void send_rows(hwres_node *node, const request *asked, uint16_t row) {
  for (; row != asked->stop; row++) send_word(node, hwres_core_read(&node->core, asked->column, row), asked->size);
}

static unsigned write_rows(hwres_core *core, request *asked) {
  do {
    uint32_t word;
    if (!take_word(asked, &word)) return HWRES_STATUS_BAD_REQUEST;
    hwres_core_write(core, asked->column, asked->row++, word, asked->op == HWRES_OP_INJECT);
  } while (asked->next != asked->end);
  return HWRES_STATUS_OK;
}

static unsigned commit(hwres_core *core, request *asked) {
  uint32_t crc = CRC_START;
  unsigned column = asked->column;
  do {
    for (uint16_t row = column == asked->column ? asked->row : 0; row != asked->stop; row++) {
      const uint32_t word = hwres_core_read(core, (uint8_t)column, row);
      for (unsigned byte = asked->size; byte--;) crc = crc_byte(crc, (uint8_t)(word >> 8 * byte));
    }
  } while (++column < HWRES_MODEL_COLUMNS);
  while (asked->next != asked->end) crc = crc_byte(crc, *asked->next++);
  core->committed = 0;
  if (crc != CRC_GOOD) return HWRES_STATUS_BAD_CHECKSUM;
  hwres_core_commit(core);
  return HWRES_STATUS_OK;
}

// STEP ends a frame after every step, and RUN only after the last.
static void run_steps(hwres_node *node, request *asked) {
  hwres_core *core = &node->core;
  core->signature = 0;
  if (!core->committed || asked->row != node->step) {
    end_frame(node, core->committed ? HWRES_STATUS_OUT_OF_STEP : HWRES_STATUS_NOT_COMMITTED);
    return;
  }
  do {
    for (uint32_t item = 0, word; item < hwres_core_inputs(core); item++) {
      if (!take_word(asked, &word)) {
        end_frame(node, HWRES_STATUS_BAD_REQUEST);
        return;
      }
      hwres_core_set_input(core, item, word);
    }
    if (!hwres_core_step(core)) {
      hwres_node_reset(node, true);
      return;
    }
    for (uint32_t item = 0; item < hwres_core_outputs(core); item++) {
      send_word(node, hwres_core_output(core, item), asked->size);
    }
    const bool more = asked->next != asked->end;
    if (asked->op == HWRES_OP_STEP || !more) {
      send_rows(node, asked, 0);
      end_frame(node, HWRES_STATUS_OK | (more ? HWRES_LINK_MORE : 0));
    }
    hwres_core_record(core, node->step++);
  } while (asked->next != asked->end);
}

static uint16_t big_endian(const uint8_t *bytes) { return (uint16_t)((unsigned)bytes[0] << 8 | bytes[1]); }

static void serve(hwres_node *node, uint32_t length) {
  const uint8_t *body = node->request;
  request asked = {
      .op = body[0] & 15,
      .size = body[0] >> 4,
      .column = body[2],
      .row = big_endian(body + 3),
      .stop = big_endian(body + 5),
      .next = body + HWRES_LINK_HEADER,
      .end = body + length - CRC_BYTES,
  };
  unsigned status = HWRES_STATUS_OK;
  node->number = body[1];
  switch (asked.size >= 1 && asked.size <= LARGEST_WORD ? asked.op : 0) {
    case HWRES_OP_READ: send_rows(node, &asked, asked.row); break;
    case HWRES_OP_WRITE:
    case HWRES_OP_INJECT: status = write_rows(&node->core, &asked); break;
    case HWRES_OP_COMMIT: status = commit(&node->core, &asked); break;
    case HWRES_OP_SEEK: node->step = asked.row; break;
    case HWRES_OP_STEP:
    case HWRES_OP_RUN: run_steps(node, &asked); return;
    default: status = HWRES_STATUS_BAD_REQUEST; break;
  }
  end_frame(node, status);
}

void hwres_node_reset(hwres_node *node, bool by_watchdog) {
  hwres_core_reset(&node->core, by_watchdog);
  node->step = node->number = 0;
  await_request(node);
}

void hwres_node_receive(hwres_node *node, uint8_t byte) {
  const uint32_t length = node->length;
  if (byte == HWRES_LINK_END) {
    const bool good = !node->damaged && !node->escaped && node->request_crc == CRC_GOOD && length <= HWRES_BUFFER;
    await_request(node);
    if (length < HWRES_LINK_HEADER + CRC_BYTES) return;  // noise between frames
    if (good) serve(node, length);
    else end_frame(node, HWRES_STATUS_BAD_FRAME);
  } else if (length >= HWRES_BUFFER) {
    node->damaged = 1;
  } else if (byte == HWRES_LINK_ESC && !node->escaped) {
    node->escaped = 1;
  } else {
    if (node->escaped) {
      const uint8_t kind = (uint8_t)(byte - HWRES_LINK_ESC_END);
      if (kind < ESCAPES) byte = special[kind];
      else node->damaged = 1;
    }
    node->escaped = 0;
    node->request[length] = byte;
    node->length = length + 1;
    node->request_crc = crc_byte(node->request_crc, byte);
  }
}
