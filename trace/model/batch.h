#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <span>
#include <vector>

#include "absl/strings/string_view.h"
#include "trace/model/event.h"

namespace tacho {

// Events of one source, with the shapes, tracks, text and integers that they point to. Those stay
// where they are until the batch is destroyed, even if it is moved. One thread at a time.
class Batch {
 public:
  Batch();
  Batch(Batch&&) noexcept;
  Batch& operator=(Batch&&) noexcept;
  ~Batch();

  // Each returns the batch's own deep copy, the same one for equal arguments.
  absl::string_view Intern(absl::string_view text);
  const Track* Intern(const Track& track);
  const Shape* Intern(const Shape& shape);

  // `event` must point to this batch's shape and track. Its values are copied.
  void Add(Event event);

  // Room for integers that events added straight to mutable_events() can point to.
  std::span<int64_t> AllocateValues(size_t count);

  [[nodiscard]] Events events() const { return events_; }
  // For sorting, filtering and shifting.
  std::vector<Event>& mutable_events() { return events_; }
  [[nodiscard]] bool empty() const { return events_.empty(); }

  // By `index`.
  [[nodiscard]] const std::deque<Shape>& shapes() const;
  [[nodiscard]] const std::deque<Track>& tracks() const;

  // Roughly the memory held. Whoever fills a batch bounds it by this.
  [[nodiscard]] size_t bytes() const;

 private:
  struct Tables;

  std::unique_ptr<Tables> tables_;
  std::vector<Event> events_;
};

// Copies events of other batches into one, looking each shape and track up only once. It remembers
// them by address, so it must not outlive the batches that it has read from.
class EventCopier {
 public:
  explicit EventCopier(Batch& to) : to_(to) {}

  void Copy(Event event);

 private:
  template <typename T>
  struct Twin {
    const T* theirs = nullptr;
    const T* ours = nullptr;
  };

  template <typename T>
  const T* Translate(const T* theirs, std::vector<Twin<T>>& by_index);

  Batch& to_;
  std::vector<Twin<Shape>> shapes_;
  std::vector<Twin<Track>> tracks_;
};

// A fast hash that is equal in every process.
uint64_t HashText(absl::string_view text, uint64_t seed = 0);

}  // namespace tacho
