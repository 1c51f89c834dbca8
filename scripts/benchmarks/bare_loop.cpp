// The limit for `hwres run --device sim`: feeds the requests on stdin to the node and drops the replies.
// Prints how many bytes came back, and the seconds that all but the first argv[1] bytes took.
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <iterator>
#include <vector>

#include "node.h"

int main(int, char** argv) {
  const std::vector<uint8_t> requests(std::istreambuf_iterator<char>(std::cin), {});
  std::vector<uint8_t> replies(1 << 16);
  Node node;
  size_t done = 0, used = 0, total = 0;
  const auto feed = [&](size_t stop) {
    while (size_t size = node.run(requests.data() + done, stop - done, used, replies.data(), replies.size(), 1 << 20,
                                  [] {})) {
      done += used;
      total += size;
    }
  };
  feed(std::atol(argv[1]));
  const auto began = std::chrono::steady_clock::now();
  feed(requests.size());
  std::printf("%zu %f\n", total, std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count());
}
