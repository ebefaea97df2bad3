#pragma once

#include "absl/container/flat_hash_map.h"
#include "trace/model/event.h"

namespace tacho {

// What was worked out from each shape in one span of events. Shapes are known by address, so it
// must be cleared before each span.
template <typename T>
class ShapeCache {
 public:
  void Clear() { known_.erase(known_.begin(), known_.end()); }

  // The result is valid until the next call.
  template <typename Make>
  T& Get(const Shape& shape, Make make) {
    const auto found = known_.find(&shape);
    return found != known_.end() ? found->second
                                 : known_.emplace(&shape, make(shape)).first->second;
  }

 private:
  absl::flat_hash_map<const Shape*, T> known_;
};

}  // namespace tacho
