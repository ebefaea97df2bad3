#pragma once

#include <cstdio>
#include <cstdlib>

#include "absl/strings/string_view.h"

namespace tacho::test {

// Ends the run, which makes libFuzzer save the input.
inline void Check(bool holds, absl::string_view promise) {
  if (holds) return;
  std::fprintf(stderr, "broken: %.*s\n", static_cast<int>(promise.size()), promise.data());
  std::abort();
}

}  // namespace tacho::test
