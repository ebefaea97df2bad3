#include "daemon/store/chunk_merge.h"

#include <algorithm>

#include "daemon/store/chunk_reader.h"
#include "trace/model/status.h"

namespace tacho {
namespace {

constexpr size_t kVisitEvents = 4096;
constexpr size_t kMaxSpentReaderBytes = size_t{4} << 20;

// Gathers events for the next visit, and keeps alive what they point to.
class VisitBuffer {
 public:
  VisitBuffer(size_t capacity, MergeVisitor visit) : visit_(visit) {
    events_.reserve(capacity);
    ties_.reserve(capacity);
  }

  [[nodiscard]] bool full() const {
    return events_.size() >= kVisitEvents || spent_bytes_ > kMaxSpentReaderBytes;
  }

  void Add(ChunkReader& reader) {
    Number(reader.shape(), shapes_);
    Number(reader.track(), tracks_);
    const Event& event = events_.emplace_back(reader.event());
    ties_.push_back(reader.place().tie);
    values_.insert(values_.end(), event.values().begin(), event.values().end());
  }

  void Retire(std::unique_ptr<ChunkReader> reader, size_t bytes) {
    spent_readers_.push_back(std::move(reader));
    spent_bytes_ += bytes;
  }

  absl::Status Flush() {
    const int64_t* values = values_.data();
    for (Event& event : events_) {
      event.first_value = values;
      values += event.shape->value_count;
    }
    if (!events_.empty()) TACHO_RETURN_IF_ERROR(visit_({.events = events_, .ties = ties_}));
    events_.clear();
    ties_.clear();
    values_.clear();
    shapes_.clear();
    tracks_.clear();
    spent_readers_.clear();
    spent_bytes_ = 0;
    return absl::OkStatus();
  }

 private:
  template <typename T>
  static void Number(T& record, std::vector<const T*>& by_index) {
    if (record.index < by_index.size() && by_index[record.index] == &record) return;
    record.index = by_index.size();
    by_index.push_back(&record);
  }

  MergeVisitor visit_;
  std::vector<Event> events_;
  std::vector<uint32_t> ties_;
  std::vector<int64_t> values_;
  std::vector<const Shape*> shapes_;
  std::vector<const Track*> tracks_;
  std::vector<std::unique_ptr<ChunkReader>> spent_readers_;
  size_t spent_bytes_ = 0;
};

struct RunCursor {
  // The first is the present one.
  std::span<const StoredChunk> chunks;
  // Null until the merge has come to that chunk.
  std::unique_ptr<ChunkReader> reader;
};

// A run's next event, or a place before all of its next chunk.
struct Head {
  // Equal events come in the order of their runs.
  bool operator>(const Head& other) const {
    return other.place < place || (!(place < other.place) && cursor > other.cursor);
  }

  Place place;
  RunCursor* cursor = nullptr;
};

Place PlaceBefore(const StoredChunk& chunk) {
  return {.start = chunk.info.span.start, .duration = Nanos::max()};
}

// Restores a heap whose first element has grown.
void SinkFirst(std::vector<Head>& heap) {
  for (size_t at = 0, child = 1; child < heap.size(); at = child, child = 2 * at + 1) {
    if (child + 1 < heap.size() && heap[child] > heap[child + 1]) ++child;
    if (!(heap[at] > heap[child])) return;
    std::swap(heap[at], heap[child]);
  }
}

bool MoveToSelected(ChunkReader& reader, const EventFilter& filter) {
  while (reader.Next()) {
    const Event& event = reader.event();
    if (event.start > filter.window.end) return false;
    if (event.end() >= filter.window.start && filter.kinds.Has(event.kind())) return true;
  }
  return false;
}

}  // namespace

std::vector<PlacedEvent> MergedEvents::Placed() const {
  std::vector<PlacedEvent> placed;
  placed.reserve(events.size());
  for (const Event& event : events) {
    const Place place = {
        .start = event.start, .duration = event.duration, .tie = ties[placed.size()]};
    placed.push_back({.place = place, .event = &event});
  }
  return placed;
}

absl::Status MergeRuns(std::span<const Run> runs, const EventFilter& filter, ChunkFileReader& files,
                       MergeVisitor visit) {
  std::vector<RunCursor> cursors;
  cursors.reserve(runs.size());
  std::vector<Head> heap;
  size_t events = 0;
  for (const Run& run : runs) {
    if (run.empty()) continue;
    heap.push_back({.place = PlaceBefore(run.front()),
                    .cursor = &cursors.emplace_back(RunCursor{.chunks = run})});
    events += run.front().info.events;
  }
  std::ranges::make_heap(heap, std::greater());

  VisitBuffer buffer(std::min(events, kVisitEvents), visit);
  while (!heap.empty()) {
    Head& head = heap.front();
    RunCursor& cursor = *head.cursor;
    const StoredChunk& chunk = cursor.chunks.front();
    if (cursor.reader != nullptr) {
      buffer.Add(*cursor.reader);
    } else {
      TACHO_ASSIGN_OR_RETURN(const absl::string_view block, files.Read(chunk));
      auto reader = ChunkReader::Open(block);
      if (!reader.ok()) return DamageIn(chunk, reader.status());
      cursor.reader = *std::move(reader);
    }
    if (MoveToSelected(*cursor.reader, filter)) {
      head.place = cursor.reader->place();
    } else {
      TACHO_RETURN_IF_ERROR(DamageIn(chunk, cursor.reader->status()));
      buffer.Retire(std::move(cursor.reader), chunk.info.memory);
      cursor.chunks = cursor.chunks.subspan(1);
      if (cursor.chunks.empty()) {
        head = heap.back();
        heap.pop_back();
      } else {
        head.place = PlaceBefore(cursor.chunks.front());
      }
    }
    SinkFirst(heap);
    if (buffer.full()) TACHO_RETURN_IF_ERROR(buffer.Flush());
  }
  return buffer.Flush();
}

}  // namespace tacho
