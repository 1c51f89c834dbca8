// A whole device on a pair of byte streams. A port feeds it bytes, and sends the ones that it answers with.
#ifndef HWRES_NODE_H
#define HWRES_NODE_H

#include "hwres_core.h"

typedef struct {
  hwres_core core;
  uint8_t request[HWRES_BUFFER];
  uint32_t length, request_crc, reply_crc;
  uint16_t step;
  uint8_t number, escaped, damaged;
} hwres_node;

// Call it before anything else, first without `by_watchdog`. The memories keep their contents.
void hwres_node_reset(hwres_node *node, bool by_watchdog);

// Takes one byte from the link. If it ends a request, the whole reply is sent before this returns.
void hwres_node_receive(hwres_node *node, uint8_t byte);

// Watches the line for the run of ESC bytes that asks for a reset. A port passes each byte here as it
// arrives, ahead of its queue, so that a hung node is reset too. `run` starts at 0.
static inline bool hwres_reset_requested(uint8_t *run, uint8_t byte) {
  *run = byte == HWRES_LINK_ESC ? (uint8_t)(*run + 1) : 0;
  if (*run < HWRES_LINK_RESET_RUN) return false;
  *run = 0;
  return true;
}

// The port provides this. It may block.
void hwres_port_send(uint8_t byte);

#endif
