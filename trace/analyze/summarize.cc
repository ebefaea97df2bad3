#include "trace/analyze/summarize.h"

#include <array>

#include "trace/analyze/kernel_table.h"
#include "trace/analyze/rank_totals.h"
#include "trace/model/status.h"
#include "trace/verify/verifier.h"

namespace tacho {

absl::StatusOr<v1::Summary> Summarize(const Timeline& timeline, size_t top,
                                      const std::filesystem::path& scratch) {
  Verifier verifier;
  RankTotals totals;
  KernelTable kernels;
  TACHO_RETURN_IF_ERROR(
      ReadPass(timeline, std::to_array<Accumulator*>({&verifier, &totals, &kernels}), scratch));
  v1::Summary summary;
  *summary.mutable_verification() = verifier.Finish(timeline);
  totals.Finish(timeline, summary);
  kernels.Finish(top, summary);
  return summary;
}

}  // namespace tacho
