// What the events of one source have shown about it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "tacho/v1/source.pb.h"
#include "trace/import/dialects/dialect.h"
#include "trace/model/time.h"

namespace tacho::import {

struct Tally {
  DialectSet dialects = 0;
  // Of the events that were kept, metadata aside. Empty while `start` is after `end`.
  Interval span{.start = TraceTime::max(), .end = TraceTime::min()};
  // Of the first operator, annotation or call.
  std::optional<std::string> host_pid;
  // Where each pid is a rank.
  std::optional<std::string> rank_pid;
  std::vector<v1::Flaw> flaws;

  [[nodiscard]] bool has_span() const { return span.start <= span.end; }

  // Counts one. `name` is the event's, if there is one.
  void AddFlaw(v1::FlawKind kind, uint64_t offset, absl::string_view cause,
               absl::string_view name = {});
};

}  // namespace tacho::import
