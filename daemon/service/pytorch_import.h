#pragma once

#include <functional>
#include <list>
#include <string>

#include "absl/status/statusor.h"
#include "collectors/kineto/errand.h"
#include "daemon/store/store.h"

namespace tacho {

// Imports the traces that have been written into `job`, and gives those errands their final state.
// The sources name the processes that failed. False if nothing was stored.
absl::StatusOr<bool> ImportPyTorchTraces(Store& store, const std::string& job,
                                         std::list<kineto::Errand>& errands,
                                         const std::function<bool()>& cancelled);

}  // namespace tacho
