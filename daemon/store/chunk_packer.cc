#include "daemon/store/chunk_packer.h"

#include <algorithm>

#include "trace/model/status.h"

namespace tacho {
namespace {

constexpr size_t kMaxPackerBytes = size_t{28} << 20;
// What a Batch holds before its first event.
constexpr size_t kEmptyBuilderBytes = 4096;
constexpr size_t kEventsBetweenSizeChecks = 16;

}  // namespace

PlacedEvents ChunkBuilder::Add(PlacedEvents events) {
  EventCopier copier(batch_);
  while (!events.empty() && ties_.size() < limits_.events &&
         batch_.bytes() - ties_.size() * sizeof(Event) < limits_.bytes) {
    const size_t count =
        std::min({events.size(), limits_.events - ties_.size(), kEventsBetweenSizeChecks});
    for (const auto& [place, event] : events.first(count)) {
      copier.Copy(*event);
      ties_.push_back(place.tie);
    }
    events = events.subspan(count);
  }
  return events;
}

size_t ChunkBuilder::bytes() const {
  return empty() ? 0 : kEmptyBuilderBytes + batch_.bytes() + ties_.size() * sizeof(uint32_t);
}

absl::StatusOr<EncodedChunk> ChunkBuilder::Encode(Effort effort) const {
  std::vector<PlacedEvent> placed;
  placed.reserve(ties_.size());
  for (const Event& event : batch_.events()) {
    const Place place = {
        .start = event.start, .duration = event.duration, .tie = ties_[placed.size()]};
    placed.push_back({.place = place, .event = &event});
  }
  SortByPlace(placed);
  return EncodeChunk(placed, class_, effort);
}

absl::Status ChunkPacker::Add(uint64_t source, ChunkClass chunk_class, PlacedEvents events) {
  while (!events.empty()) {
    std::vector<Builders::node_type> finished;
    {
      const absl::MutexLock lock(&mutex_);
      const auto take = [&](Builders::iterator builder) {
        bytes_ -= builder->second.bytes();
        finished.push_back(builders_.extract(builder));
      };
      const auto ours =
          builders_.try_emplace({source, chunk_class}, chunk_class, ChunkBuilder::Limits{}).first;
      bytes_ -= ours->second.bytes();
      events = ours->second.Add(events);
      bytes_ += ours->second.bytes();
      if (!events.empty()) take(ours);
      while (bytes_ > kMaxPackerBytes) {
        take(std::ranges::max_element(builders_, {},
                                      [](const auto& entry) { return entry.second.bytes(); }));
      }
    }
    for (const auto& node : finished) TACHO_RETURN_IF_ERROR(Write(node.key().first, node.mapped()));
  }
  return absl::OkStatus();
}

absl::Status ChunkPacker::Write(uint64_t source, const ChunkBuilder& builder) {
  TACHO_ASSIGN_OR_RETURN(const EncodedChunk chunk, builder.Encode(effort_));
  return AddWhole(source, chunk);
}

absl::Status ChunkPacker::AddWhole(uint64_t source, const EncodedChunk& chunk) {
  TACHO_ASSIGN_OR_RETURN(const ChunkInfo info, file_.Append(chunk));
  const absl::MutexLock lock(&mutex_);
  written_[source].push_back(info);
  return absl::OkStatus();
}

absl::StatusOr<ChunkPacker::ChunksBySource> ChunkPacker::Finish() {
  Builders builders;
  {
    const absl::MutexLock lock(&mutex_);
    builders.swap(builders_);
    bytes_ = 0;
  }
  for (const auto& [key, builder] : builders) TACHO_RETURN_IF_ERROR(Write(key.first, builder));
  const absl::MutexLock lock(&mutex_);
  return std::exchange(written_, {});
}

void ChunkPacker::Discard() {
  const absl::MutexLock lock(&mutex_);
  builders_.clear();
  bytes_ = 0;
  written_.clear();
}

}  // namespace tacho
