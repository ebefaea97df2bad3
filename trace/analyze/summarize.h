#pragma once

#include <cstddef>
#include <filesystem>

#include "absl/status/statusor.h"
#include "tacho/v1/summary.pb.h"
#include "trace/merge/timeline.h"

namespace tacho {

// The verdict and every analysis, from one pass. Lists the `top` kernels.
absl::StatusOr<v1::Summary> Summarize(const Timeline& timeline, size_t top,
                                      const std::filesystem::path& scratch);

}  // namespace tacho
