#include "collectors/poller/probe.h"

#include <algorithm>

namespace tacho {

void Readings::Add(absl::string_view counter, absl::string_view series,
                   std::optional<int64_t> value) {
  if (!value) return;
  auto found = std::ranges::find_if(counters_, [&](const Counter& c) { return c.name == counter; });
  if (found == counters_.end()) found = counters_.insert(found, {.name = std::string(counter)});
  if (std::ranges::any_of(found->series, [&](const Series& s) { return s.name == series; })) return;
  found->series.push_back({.name = std::string(series), .value = *value});
}

}  // namespace tacho
