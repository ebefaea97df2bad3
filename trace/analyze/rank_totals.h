#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "tacho/v1/summary.pb.h"
#include "trace/merge/read_pass.h"

namespace tacho {

// Counts and times for the whole trace, each rank and each device.
class RankTotals final : public Accumulator {
 public:
  void Begin(const TimelineSource& source) override;
  void Add(Events events) override;

  [[nodiscard]] std::unique_ptr<Accumulator> NewPart() const override;
  void Merge(Accumulator& part) override;

  void Finish(const Timeline& timeline, v1::Summary& summary) const;

 private:
  // The length of a union of intervals that come in order of start.
  class BusyTime {
   public:
    void Add(const Interval& interval);
    [[nodiscard]] Nanos total() const { return total_; }

   private:
    Nanos total_{0};
    TraceTime until_ = TraceTime::min();
  };

  struct KernelTotal {
    uint64_t count = 0;
    int64_t time_ns = 0;

    void Add(const KernelTotal& other);
  };

  // What one source added up to.
  struct Totals {
    uint64_t slices = 0;
    std::optional<Interval> span;
    // By local id; a kernel on a host track has none.
    std::map<std::optional<int64_t>, KernelTotal> kernels;
    std::optional<Interval> work_span;
    BusyTime work;
    BusyTime compute;
    BusyTime communication;
    BusyTime compute_or_communication;
  };

  static void AddWorkSlice(const Event& event, Totals& totals);
  void FinishRank(std::span<const TimelineSource> sources, v1::RankSummary& rank) const;
  void FinishDevices(const Timeline& timeline, std::span<const TimelineSource> sources,
                     v1::Summary& summary) const;

  const TimelineSource* source_ = nullptr;
  // By TimelineSource::index.
  std::map<size_t, Totals> by_source_;
};

}  // namespace tacho
