// Ids of sources: 32 lower-case hex digits.
#pragma once

#include <string>

#include "absl/strings/string_view.h"

namespace tacho {

std::string RandomSourceId();

// The same on every host, so that an import that is repeated or forwarded is known again.
std::string ImportedSourceId(absl::string_view job, absl::string_view digest, size_t number);

}  // namespace tacho
