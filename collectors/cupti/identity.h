#pragma once

#include <string>

#include "absl/container/flat_hash_map.h"
#include "collectors/cupti/ring.h"
#include "tacho/v1/source.pb.h"

namespace tacho::cupti {

// The strings that follow a Hello, as UTF-8.
using Settings = absl::flat_hash_map<std::string, std::string>;

// A valid source for any input. The caller adds what only the host knows: its name, boot and uid.
v1::Source IdentifyProcess(const ring::Hello& hello, const Settings& settings);

}  // namespace tacho::cupti
