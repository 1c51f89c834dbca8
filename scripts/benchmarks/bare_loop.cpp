// The limit for `hwres run --device sim`: feeds a file of requests to the node and drops the replies.
#include <cstdio>
#include <fstream>
#include <iterator>
#include <vector>

#include "node.h"

int main(int, char** argv) {
  std::ifstream file(argv[1], std::ios::binary);
  const std::vector<uint8_t> requests(std::istreambuf_iterator<char>(file), {});
  std::vector<uint8_t> replies(1 << 16);
  Node node;
  size_t done = 0, used = 0, total = 0;
  while (size_t size = node.run(requests.data() + done, requests.size() - done, used, replies.data(),
                                replies.size(), 1 << 20, [] {})) {
    done += used;
    total += size;
  }
  std::printf("%zu\n", total);
}
