#include "trace/analyze/rank_totals.h"

#include <algorithm>

#include "trace/analyze/percent.h"

namespace tacho {
namespace {

void Extend(std::optional<Interval>& span, const Interval& interval) {
  span = span ? span->Hull(interval) : interval;
}

}  // namespace

void RankTotals::BusyTime::Add(const Interval& interval) {
  if (interval.end <= until_) return;
  total_ += interval.end - std::max(interval.start, until_);
  until_ = interval.end;
}

void RankTotals::KernelTotal::Add(const KernelTotal& other) {
  count += other.count;
  time_ns = SaturatingAdd(time_ns, other.time_ns);
}

void RankTotals::Begin(const TimelineSource& source) {
  source_ = &source;
  by_source_[source.index] = {};
}

void RankTotals::Add(Events events) {
  Totals& totals = by_source_[source_->index];
  for (const Event& event : events) {
    const bool outlier = source_->IsOutlier(event);
    if (!outlier) Extend(totals.span, event.interval());
    if (!event.is_slice()) continue;
    ++totals.slices;
    if (event.kind() == Kind::kKernel) {
      totals.kernels[event.track->device].Add(
          {.count = 1, .time_ns = outlier ? 0 : event.duration.count()});
    }
    if (kDeviceWork.Has(event.kind()) && !outlier) AddWorkSlice(event, totals);
  }
}

void RankTotals::AddWorkSlice(const Event& event, Totals& totals) {
  Extend(totals.work_span, event.interval());
  totals.work.Add(event.interval());
  const bool communicates = event.shape->collective != nullptr;
  if (!communicates && event.kind() != Kind::kKernel && event.kind() != Kind::kGraph) return;
  (communicates ? totals.communication : totals.compute).Add(event.interval());
  totals.compute_or_communication.Add(event.interval());
}

std::unique_ptr<Accumulator> RankTotals::NewPart() const { return std::make_unique<RankTotals>(); }

void RankTotals::Merge(Accumulator& part) {
  by_source_.merge(static_cast<RankTotals&>(part).by_source_);
}

void RankTotals::Finish(const Timeline& timeline, v1::Summary& summary) const {
  std::optional<Interval> span;
  KernelTotal kernels;
  for (const TimelineSource& source : timeline.sources()) {
    const Totals& totals = by_source_.at(source.index);
    summary.set_slices(summary.slices() + totals.slices);
    for (const auto& [device, total] : totals.kernels) kernels.Add(total);
    // Pollers of another job read on past this one's ends.
    if (totals.span && source.record->job() == timeline.target().job()) Extend(span, *totals.span);
  }
  summary.set_kernels(kernels.count);
  summary.set_kernel_time_ns(kernels.time_ns);
  if (span) {
    summary.set_start_ns(ToNs(span->start));
    summary.set_end_ns(ToNs(span->end));
  }
  for (std::span<const TimelineSource> rest = timeline.sources(); !rest.empty() && rest[0].rank;) {
    const auto others =
        std::ranges::find_if(rest, [&](const TimelineSource& s) { return s.rank != rest[0].rank; });
    const std::span<const TimelineSource> sources(rest.begin(), others);
    FinishRank(sources, *summary.add_ranks());
    FinishDevices(timeline, sources, summary);
    rest = rest.subspan(sources.size());
  }
}

void RankTotals::FinishRank(std::span<const TimelineSource> sources, v1::RankSummary& rank) const {
  rank.set_rank(*sources[0].rank);
  rank.set_clock_offset_ns(sources[0].clock_offset.count());
  if (sources[0].clock_error) rank.set_clock_error_ns(sources[0].clock_error->count());
  KernelTotal kernels;
  int64_t communication = 0;
  int64_t overlap = 0;
  for (const TimelineSource& source : sources) {
    const Totals& totals = by_source_.at(source.index);
    if (!source.record->host().empty()) rank.set_host(source.record->host());
    rank.set_slices(rank.slices() + totals.slices);
    for (const auto& [device, total] : totals.kernels) kernels.Add(total);
    if (!totals.work_span) continue;
    const Nanos work = totals.work.total();
    const Nanos compute = totals.compute.total();
    rank.set_idle_ns(SaturatingAdd(rank.idle_ns(), (totals.work_span->length() - work).count()));
    rank.set_compute_ns(SaturatingAdd(rank.compute_ns(), compute.count()));
    rank.set_non_compute_ns(SaturatingAdd(rank.non_compute_ns(), (work - compute).count()));
    const Nanos communication_alone = totals.compute_or_communication.total() - compute;
    communication = SaturatingAdd(communication, totals.communication.total().count());
    overlap = SaturatingAdd(overlap, (totals.communication.total() - communication_alone).count());
  }
  rank.set_kernels(kernels.count);
  rank.set_kernel_time_ns(kernels.time_ns);
  if (communication > 0) rank.set_overlap_percent(Percent(overlap, communication));
}

void RankTotals::FinishDevices(const Timeline& timeline, std::span<const TimelineSource> sources,
                               v1::Summary& summary) const {
  // Two files of one rank mean the same device by one number, unless they say where each is.
  std::map<std::pair<int64_t, std::string>, v1::RankDevice*> listed;
  for (const TimelineSource& source : sources) {
    const Totals& totals = by_source_.at(source.index);
    for (const DeviceSighting& seen : timeline.devices().SeenBy(source.index)) {
      if (!source.Selects(seen.local_id)) continue;
      const bool has_uuid = seen.info != nullptr && !seen.info->uuid().empty();
      v1::RankDevice*& device = listed[{seen.local_id, has_uuid ? seen.id : ""}];
      if (device == nullptr) {
        device = summary.add_devices();
        device->set_rank(*source.rank);
        device->set_local_id(seen.local_id);
        device->set_inferred(true);
      }
      if (device->inferred()) {
        device->set_id(seen.id);
        device->set_inferred(seen.info == nullptr);
        if (const auto vendor = timeline.devices().Vendor(seen.id); !vendor.empty())
          device->set_vendor(vendor);
        if (const auto name = timeline.devices().Name(seen.id); !name.empty())
          device->set_name(name);
      }
      if (const auto kernels = totals.kernels.find(seen.local_id);
          kernels != totals.kernels.end()) {
        device->set_kernels(device->kernels() + kernels->second.count);
        device->set_kernel_time_ns(
            SaturatingAdd(device->kernel_time_ns(), kernels->second.time_ns));
      }
    }
  }
}

}  // namespace tacho
