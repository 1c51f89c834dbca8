// The firmware as a program that serves its standard input and output, for tests under sanitizers.
#include <stdio.h>

#include "hwres_node.h"

static hwres_node node;

void hwres_port_send(uint8_t byte) { putchar(byte); }

int main(void) {
  // A chip's RAM does not start at zero either.
  uint32_t noise = 1;
  for (size_t byte = 0; byte < sizeof node; byte++) {
    noise = noise * 1664525 + 1013904223;
    ((uint8_t *)&node)[byte] = (uint8_t)(noise >> 24);
  }
  hwres_node_reset(&node, false);
  uint8_t escapes = 0;
  for (int byte; (byte = getchar()) != EOF;) {
    if (hwres_reset_requested(&escapes, (uint8_t)byte)) hwres_node_reset(&node, false);
    else hwres_node_receive(&node, (uint8_t)byte);
    if (byte == HWRES_LINK_END && fflush(stdout) != 0) return 1;
  }
  return 0;
}
