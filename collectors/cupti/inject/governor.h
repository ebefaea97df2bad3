#pragma once

#include <cstdint>
#include <optional>

#include "collectors/cupti/ring.h"

namespace tacho::inject {

// Decides when recording has become useless or too dear, and should step down a level.
class Governor {
 public:
  // All since the process began.
  struct Totals {
    int64_t elapsed = 0;
    int64_t own_cpu = 0;
    uint64_t timed = 0;
    uint64_t untimed = 0;
  };

  // A burst is no reason: the trouble must last this many periods running.
  static constexpr int kPatience = 5;

  explicit Governor(int64_t cpu_percent) : cpu_percent_(cpu_percent) {}

  // Call once a period. Returns why to step down, if it should.
  std::optional<ring::Cause> Judge(const Totals& now) {
    const bool dear =
        (now.own_cpu - last_.own_cpu) * 100 > (now.elapsed - last_.elapsed) * cpu_percent_;
    dear_periods_ = dear ? dear_periods_ + 1 : 0;
    const uint64_t untimed = now.untimed - last_.untimed;
    const uint64_t records = untimed + now.timed - last_.timed;
    if (records > 0) untimed_periods_ = untimed * 10 >= records ? untimed_periods_ + 1 : 0;
    last_ = now;

    if (dear_periods_ < kPatience && untimed_periods_ < kPatience) return std::nullopt;
    const ring::Cause cause =
        untimed_periods_ >= kPatience ? ring::Cause::kUntimed : ring::Cause::kCpuBudget;
    dear_periods_ = 0;
    untimed_periods_ = 0;
    return cause;
  }

 private:
  int64_t cpu_percent_;
  Totals last_;
  int dear_periods_ = 0;
  int untimed_periods_ = 0;
};

}  // namespace tacho::inject
