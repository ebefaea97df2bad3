#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "trace/model/event.h"

namespace tacho {

// What was worked out from each shape in one span of events. Shapes are known by address, so it
// must be cleared before each span.
template <typename T>
class ShapeCache {
 public:
  void Clear() {
    places_.erase(places_.begin(), places_.end());
    entries_.clear();
  }

  // The result is valid until the next call.
  template <typename Make>
  T& Get(const Shape& shape, Make make) {
    uint32_t& place = guesses_[shape.index % guesses_.size()];
    if (place >= entries_.size() || entries_[place].shape != &shape) {
      const auto [found, is_new] = places_.try_emplace(&shape, entries_.size());
      place = found->second;
      if (is_new) entries_.push_back({&shape, make(shape)});
    }
    return entries_[place].value;
  }

 private:
  struct Entry {
    const Shape* shape;
    T value;
  };

  std::vector<Entry> entries_;
  absl::flat_hash_map<const Shape*, uint32_t> places_;
  // A span's shapes mostly come from one batch, where their indexes are distinct.
  std::array<uint32_t, 512> guesses_ = {};
};

}  // namespace tacho
