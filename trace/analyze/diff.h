#pragma once

#include <optional>

#include "absl/status/statusor.h"
#include "tacho/v1/diff.pb.h"
#include "tacho/v1/summary.pb.h"

namespace tacho {

// Compares two summaries that list every name. A figure that grew by more than `fail_above_percent`
// is a regression if it is a total, a benchmark's row, or a kernel with 1% of kernel time; with no
// kernels, an operator with 1% of operator time. With a limit and nothing to compare, it fails.
absl::StatusOr<v1::TraceDiff> DiffSummaries(const v1::Summary& before, const v1::Summary& after,
                                            std::optional<double> fail_above_percent);

}  // namespace tacho
