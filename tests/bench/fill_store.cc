// Makes a store that holds the job "job", as if the recorder had run on so many ranks.
#include <iostream>

#include "absl/strings/numbers.h"
#include "tests/bench/kernel_feed.h"

int main(int argc, char** argv) try {
  using namespace tacho;
  constexpr size_t kBatchEvents = 12'000;
  int32_t ranks = 0;
  size_t events = 0;
  if (argc != 4 || !absl::SimpleAtoi(argv[2], &ranks) || !absl::SimpleAtoi(argv[3], &events) ||
      ranks < 1) {
    std::cerr << "usage: fill_store FOLDER RANKS EVENTS\n";
    return 2;
  }
  const auto store = bench::Must(Store::Open({.directory = argv[1]}));
  for (int32_t rank = 0; rank < ranks; ++rank) {
    v1::Source source;
    source.set_job("job");
    source.set_rank(rank);
    bench::KernelFeed feed(kBatchEvents, 4);
    bench::Append(*store, source, feed, (events / ranks + kBatchEvents - 1) / kBatchEvents);
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
