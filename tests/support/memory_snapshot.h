#pragma once

#include <deque>
#include <vector>

#include "trace/model/batch.h"
#include "trace/model/snapshot.h"

namespace tacho::test {

// The plainest Snapshot that meets the contract: for tests of trace/, which cannot link the store,
// and as the reference that the store is compared with.
class MemorySnapshot final : public Snapshot {
 public:
  // Returns the source's index. Its stats are worked out from the events.
  size_t Add(v1::Source source, Events events);

  [[nodiscard]] const std::vector<v1::Source>& sources() const override { return sources_; }
  absl::Status Scan(const ScanRequest& request, EventVisitor visit) const override;

 private:
  std::vector<v1::Source> sources_;
  std::deque<Batch> batches_;
};

}  // namespace tacho::test
