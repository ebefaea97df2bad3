#include "trace/model/source_stats.h"

#include <algorithm>
#include <optional>
#include <set>

#include "trace/model/source.h"

namespace tacho {
namespace {

// The longest kernel or copy, and the span of everything else.
struct Extremes {
  void AddOther(const Interval& interval) { others = others ? others->Hull(interval) : interval; }

  void AddWork(Interval interval) {
    if (!longest) {
      longest = interval;
      return;
    }
    // The earlier of two equals, so that the order of merging does not matter.
    if (std::pair(interval.length(), longest->start) > std::pair(longest->length(), interval.start))
      std::swap(interval, *longest);
    AddOther(interval);
  }

  void Read(const v1::SourceStats& stats) {
    if (stats.has_longest_work_start_ns()) {
      const TraceTime start = TimeAt(stats.longest_work_start_ns());
      AddWork({.start = start, .end = start + Nanos(stats.longest_work_duration_ns())});
    }
    if (stats.has_others_start_ns()) {
      AddOther({.start = TimeAt(stats.others_start_ns()), .end = TimeAt(stats.others_end_ns())});
    }
  }

  void Write(v1::SourceStats& stats) const {
    std::optional<Interval> span = others;
    if (others) {
      stats.set_others_start_ns(ToNs(others->start));
      stats.set_others_end_ns(ToNs(others->end));
    }
    if (longest) {
      stats.set_longest_work_start_ns(ToNs(longest->start));
      stats.set_longest_work_duration_ns(longest->length().count());
      span = longest->Hull(span.value_or(*longest));
    }
    if (span) {
      stats.set_first_start_ns(ToNs(span->start));
      stats.set_last_end_ns(ToNs(span->end));
    }
  }

  std::optional<Interval> longest;
  std::optional<Interval> others;
};

void WriteKinds(KindSet kinds, v1::SourceStats& stats) {
  stats.clear_kinds();
  for (int kind = 0; kind <= v1::EventKind_MAX; ++kind) {
    if (kinds.Has(static_cast<Kind>(kind))) stats.add_kinds(static_cast<v1::EventKind>(kind));
  }
}

void WriteDevices(const std::set<int64_t>& devices, v1::SourceStats& stats) {
  stats.clear_devices();
  for (const int64_t device : devices) {
    if (stats.devices_size() < kMaxInventoryDevices) stats.add_devices(device);
  }
}

}  // namespace

v1::SourceStats StatsOf(Events events) {
  Extremes extremes;
  KindSet kinds;
  std::set<int64_t> devices;
  std::optional<int64_t> last_device;
  for (const Event& event : events) {
    const Shape& shape = *event.shape;
    if (shape.timeless()) continue;
    kinds.Add(shape.kind);
    if (const auto& device = event.track->device; device && device != last_device) {
      devices.insert(*device);
      last_device = device;
    }
    const bool is_work = shape.kind == Kind::kKernel || shape.kind == Kind::kCopy;
    if (is_work && shape.collective == nullptr) {
      extremes.AddWork(event.interval());
    } else {
      extremes.AddOther(event.interval());
    }
  }
  v1::SourceStats stats;
  stats.set_events(events.size());
  extremes.Write(stats);
  WriteKinds(kinds, stats);
  WriteDevices(devices, stats);
  return stats;
}

void MergeStats(const v1::SourceStats& other, v1::SourceStats& into) {
  into.set_events(into.events() + other.events());
  into.set_stored_bytes(into.stored_bytes() + other.stored_bytes());
  into.set_last_batch(std::max(into.last_batch(), other.last_batch()));
  Extremes extremes;
  extremes.Read(into);
  extremes.Read(other);
  extremes.Write(into);
  WriteKinds(KindsOf(into.kinds()) | KindsOf(other.kinds()), into);
  std::set<int64_t> devices(into.devices().begin(), into.devices().end());
  devices.insert(other.devices().begin(), other.devices().end());
  WriteDevices(devices, into);
}

}  // namespace tacho
