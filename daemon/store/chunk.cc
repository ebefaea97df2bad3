#include "daemon/store/chunk.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace tacho {
namespace {

// One longer slice would make its whole chunk touch every window that it does.
constexpr Nanos kLongSlice = std::chrono::milliseconds(100);

}  // namespace

ChunkClass ClassOf(const Event& event) {
  const Shape& shape = *event.shape;
  if (shape.timeless()) return ChunkClass::kTimeless;
  if (shape.collective != nullptr || shape.kind == Kind::kStep) return ChunkClass::kLandmark;
  if (event.duration > kLongSlice) return ChunkClass::kLong;
  if (event.track->device) return ChunkClass::kDevice;
  // Most flows repeat the time and the id of a call, and cost next to nothing beside it.
  if (kApiCalls.Has(shape.kind) || IsFlow(shape.phase)) return ChunkClass::kCall;
  return ChunkClass::kHost;
}

void SortByPlace(std::vector<PlacedEvent>& events) {
  const auto before = [](const PlacedEvent& a, const PlacedEvent& b) { return a.place < b.place; };
  if (!std::ranges::is_sorted(events, before)) std::ranges::stable_sort(events, before);
}

absl::StatusOr<EventsByClass> PlaceBatch(Events batch) {
  std::vector<PlacedEvent> all;
  all.reserve(batch.size());
  for (const Event& event : batch) {
    const int64_t start = ToNs(event.start);
    const int64_t duration = event.duration.count();
    if (!InTimeRange(start) || duration < 0 || duration > kTimeLimitNs - start) {
      return absl::InvalidArgumentError(absl::StrCat(
          "an event that starts at ", start, " ns and lasts ", duration, " ns is out of range"));
    }
    all.push_back({.place = {.start = event.start, .duration = event.duration}, .event = &event});
  }
  SortByPlace(all);
  EventsByClass classes;
  const Place* previous = nullptr;
  for (PlacedEvent& placed : all) {
    Place& place = placed.place;
    if (previous != nullptr && previous->start == place.start &&
        previous->duration == place.duration) {
      place.tie = previous->tie + 1;
    }
    previous = &place;
    classes[static_cast<size_t>(ClassOf(*placed.event))].push_back(placed);
  }
  return classes;
}

}  // namespace tacho
