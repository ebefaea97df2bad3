// What each API makes of a launch that has a zero in its sizes.
#pragma once

#include <optional>
#include <string>

#include "trace/verify/rule.h"

namespace tacho {

struct ZeroSize {
  // A note for a legal no-op, a warning if it is refused or breaks drivers, an error if undefined.
  Severity severity;
  // The dimension, what the API does, and the cure.
  std::string description;
};

// None if no size is known to be zero, or the API is unknown. `ran`: the launch has a kernel.
std::optional<ZeroSize> JudgeSizes(const Launch& launch, bool ran);

}  // namespace tacho
