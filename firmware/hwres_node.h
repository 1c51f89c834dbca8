// A whole device on a pair of byte streams. A port feeds it bytes, and sends the ones that it answers with.
#ifndef HWRES_NODE_H
#define HWRES_NODE_H

#include "hwres_core.h"

typedef struct {
  hwres_core core;
  uint8_t request[HWRES_BUFFER];
  uint32_t length, request_crc, reply_crc;
  uint16_t step;
  uint8_t number, escaped, spoilt;
} hwres_node;

// Call it before anything else, first without `by_watchdog`. The memories keep their contents.
void hwres_node_reset(hwres_node *node, bool by_watchdog);

// Takes one byte from the link. If it ends a request, the whole reply is sent before this returns.
void hwres_node_receive(hwres_node *node, uint8_t byte);

// The port provides this. It may block.
void hwres_port_send(uint8_t byte);

#endif
