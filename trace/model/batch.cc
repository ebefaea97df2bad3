#include "trace/model/batch.h"

#include <xxhash.h>

#include <algorithm>
#include <memory_resource>
#include <tuple>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "trace/model/args.h"

namespace tacho {
namespace {

struct TextHash {
  size_t operator()(absl::string_view text) const { return HashText(text); }
};

// Interned text is equal only if its address is, so keys hold addresses.
const void* Address(absl::string_view interned) { return interned.data(); }

auto KeyOf(const Track& t) {
  return std::tuple(Address(t.pid), Address(t.tid), t.device.has_value(), t.device.value_or(0),
                    t.stream.has_value(), t.stream.value_or(0));
}

auto KeyOf(const Launch& l) {
  return std::tuple(l.api, Address(l.api_version), l.global.dimensions, l.global.size,
                    l.local.dimensions, l.local.size, l.zeros_may_be_unknown, l.result.has_value(),
                    l.result.value_or(0), l.graph.has_value(), l.graph.value_or(0),
                    l.node.has_value(), l.node.value_or(0));
}

auto KeyOf(const Collective& c) {
  return std::tuple(c.kind, Address(c.group), c.sequence.has_value(), c.sequence.value_or(0),
                    Address(c.instance), c.elements.has_value(), c.elements.value_or(0),
                    Address(c.dtype));
}

auto KeyOf(const Shape& s) {
  return std::tuple(s.phase, s.kind, s.timed, Address(s.name), Address(s.category), Address(s.args),
                    Address(s.extra), s.launch, s.collective);
}

// Distinct records, in the order in which they came.
template <typename T>
struct InternTable {
  // With its hash, so that the index grows without reading any record again.
  struct Entry {
    size_t hash;
    T* record;

    bool operator==(const Entry& other) const {
      return hash == other.hash && KeyOf(*record) == KeyOf(*other.record);
    }
  };
  struct EntryHash {
    size_t operator()(const Entry& entry) const { return entry.hash; }
  };

  // The table's copy, and whether it is new.
  std::pair<T*, bool> Insert(T record) {
    const size_t before = records.size();
    const Entry wanted = {.hash = absl::HashOf(KeyOf(record)), .record = &record};
    const auto found = index.lazy_emplace(wanted, [&](const auto& construct) {
      construct(Entry{.hash = wanted.hash, .record = &records.emplace_back(record)});
    });
    return {found->record, records.size() > before};
  }

  [[nodiscard]] size_t bytes() const {
    return records.size() * sizeof(T) + index.capacity() * sizeof(Entry);
  }

  std::deque<T> records;
  absl::flat_hash_set<Entry, EntryHash> index;
};

}  // namespace

struct Batch::Tables {
  template <typename T>
  T* Allocate(size_t count) {
    arena_bytes += count * sizeof(T);
    return static_cast<T*>(arena.allocate(count * sizeof(T), alignof(T)));
  }

  std::pmr::monotonic_buffer_resource arena;
  size_t arena_bytes = 0;
  absl::flat_hash_set<absl::string_view, TextHash> texts;
  InternTable<Track> tracks;
  InternTable<Launch> launches;
  InternTable<Collective> collectives;
  InternTable<Shape> shapes;
};

Batch::Batch() : tables_(std::make_unique<Tables>()) {}
Batch::Batch(Batch&&) noexcept = default;
Batch& Batch::operator=(Batch&&) noexcept = default;
Batch::~Batch() = default;

absl::string_view Batch::Intern(absl::string_view text) {
  if (text.empty()) return {};
  return *tables_->texts.lazy_emplace(text, [&](const auto& construct) {
    char* copy = tables_->Allocate<char>(text.size());
    text.copy(copy, text.size());
    construct(copy, text.size());
  });
}

const Track* Batch::Intern(const Track& track) {
  Track ours = track;
  ours.pid = Intern(track.pid);
  ours.tid = Intern(track.tid);
  const auto [found, is_new] = tables_->tracks.Insert(ours);
  if (is_new) {
    found->index = static_cast<uint32_t>(tracks().size() - 1);
    found->thread_key = HashText(track.tid, HashText(track.pid));
  }
  return found;
}

const Shape* Batch::Intern(const Shape& shape) {
  Shape ours = shape;
  for (absl::string_view* text : {&ours.name, &ours.category, &ours.args, &ours.extra}) {
    *text = Intern(*text);
  }
  if (shape.launch != nullptr) {
    Launch launch = *shape.launch;
    launch.api_version = Intern(launch.api_version);
    ours.launch = tables_->launches.Insert(launch).first;
  }
  if (shape.collective != nullptr) {
    Collective collective = *shape.collective;
    for (absl::string_view* text : {&collective.group, &collective.instance, &collective.dtype}) {
      *text = Intern(*text);
    }
    ours.collective = tables_->collectives.Insert(collective).first;
  }
  const auto [found, is_new] = tables_->shapes.Insert(ours);
  if (is_new) {
    found->index = static_cast<uint32_t>(shapes().size() - 1);
    found->value_count = static_cast<uint32_t>(std::ranges::count(shape.args, kArgSlot));
  }
  return found;
}

void Batch::Add(Event event) {
  const std::span<int64_t> values = AllocateValues(event.shape->value_count);
  std::ranges::copy(event.values(), values.begin());
  event.first_value = values.data();
  events_.push_back(event);
}

std::span<int64_t> Batch::AllocateValues(size_t count) {
  if (count == 0) return {};
  return {tables_->Allocate<int64_t>(count), count};
}

const std::deque<Shape>& Batch::shapes() const { return tables_->shapes.records; }
const std::deque<Track>& Batch::tracks() const { return tables_->tracks.records; }

size_t Batch::bytes() const {
  return events_.size() * sizeof(Event) + tables_->arena_bytes +
         tables_->texts.capacity() * sizeof(absl::string_view) + tables_->tracks.bytes() +
         tables_->launches.bytes() + tables_->collectives.bytes() + tables_->shapes.bytes();
}

template <typename T>
const T* EventCopier::Translate(const T* theirs, std::vector<Twin<T>>& by_index) {
  if (theirs->index >= by_index.size()) by_index.resize(theirs->index + 1);
  Twin<T>& twin = by_index[theirs->index];
  if (twin.theirs != theirs) twin = {.theirs = theirs, .ours = to_.Intern(*theirs)};
  return twin.ours;
}

void EventCopier::Copy(Event event) {
  event.shape = Translate(event.shape, shapes_);
  event.track = Translate(event.track, tracks_);
  to_.Add(event);
}

uint64_t HashText(absl::string_view text, uint64_t seed) {
  return XXH3_64bits_withSeed(text.data(), text.size(), seed);
}

}  // namespace tacho
