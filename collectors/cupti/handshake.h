#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "collectors/cupti/identity.h"
#include "collectors/cupti/ring.h"
#include "collectors/cupti/ring_reader.h"

namespace tacho::cupti {

struct Offer {
  ring::Hello hello;
  Settings settings;
  std::unique_ptr<RingReader> ring;
};

// Waits a few seconds for the first message on a connection. CANCELLED if it closes without one.
absl::StatusOr<Offer> ReceiveOffer(int socket);

}  // namespace tacho::cupti
