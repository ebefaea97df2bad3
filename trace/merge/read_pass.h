// The one pass that feeds every rule and analysis.
#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "trace/merge/consumer.h"
#include "trace/merge/timeline.h"

namespace tacho {

// A result that adds up over sources. Each source is read into a fresh part, perhaps on another
// thread, and the parts are merged in the order of the sources.
class Accumulator : public Consumer {
 public:
  [[nodiscard]] virtual std::unique_ptr<Accumulator> NewPart() const = 0;
  // `part` came from NewPart, and has seen one source.
  virtual void Merge(Accumulator& part) = 0;
  // If any says so, the pass gives the events of Timeline::ScanSelected, derived ones included.
  [[nodiscard]] virtual bool wants_derived() const { return false; }
};

// Reads the timeline's sources, two at a time. Large joins spill into `scratch`.
absl::Status ReadPass(const Timeline& timeline, std::span<Accumulator* const> totals,
                      const std::filesystem::path& scratch);

}  // namespace tacho
