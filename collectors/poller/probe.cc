#include "collectors/poller/probe.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace tacho {

void Readings::Add(absl::string_view counter, absl::string_view series,
                   std::optional<int64_t> value) {
  if (!value) return;
  auto found = std::ranges::find_if(counters_, [&](const Counter& c) { return c.name == counter; });
  if (found == counters_.end()) found = counters_.insert(found, {.name = std::string(counter)});
  if (std::ranges::any_of(found->series, [&](const Series& s) { return s.name == series; })) return;
  found->series.push_back({.name = std::string(series), .value = *value});
}

std::string CountOf(size_t count, absl::string_view noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

}  // namespace tacho
