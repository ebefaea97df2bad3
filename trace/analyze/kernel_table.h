#pragma once

#include <cstdint>
#include <limits>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "tacho/v1/summary.pb.h"
#include "trace/merge/read_pass.h"

namespace tacho {

// Kernel time by name. Past `max_bytes` of names it forgets the half with the least time, and the
// summary then says that its figures are lower bounds.
class KernelTable final : public Accumulator {
 public:
  explicit KernelTable(size_t max_bytes = size_t{16} << 20) : max_bytes_(max_bytes) {}

  void Begin(const TimelineSource& source) override { source_ = &source; }
  void Add(Events events) override;

  [[nodiscard]] std::unique_ptr<Accumulator> NewPart() const override;
  void Merge(Accumulator& part) override;

  // Needs the summary's `kernel_time_ns`.
  void Finish(size_t top, v1::Summary& summary) const;

 private:
  struct Runs {
    uint64_t count = 0;
    int64_t total_ns = 0;
    int64_t min_ns = std::numeric_limits<int64_t>::max();
    int64_t max_ns = 0;
  };
  using Row = std::pair<const std::string, Runs>;

  void AddRuns(absl::string_view name, const Runs& runs);
  // The rows with the most time, the most first.
  [[nodiscard]] std::vector<const Row*> Top(size_t count) const;

  size_t max_bytes_;
  const TimelineSource* source_ = nullptr;
  absl::flat_hash_map<std::string, Runs> by_name_;
  size_t bytes_ = 0;
  bool forgot_some_ = false;
};

}  // namespace tacho
