#include "trace/analyze/summarize.h"

#include <array>

#include "trace/analyze/benchmarks.h"
#include "trace/analyze/collective_spans.h"
#include "trace/analyze/device_counters.h"
#include "trace/analyze/kernel_table.h"
#include "trace/analyze/operator_kernels.h"
#include "trace/analyze/rank_totals.h"
#include "trace/analyze/utilisation.h"
#include "trace/merge/xla_operations.h"
#include "trace/model/status.h"
#include "trace/verify/verifier.h"

namespace tacho {

absl::StatusOr<v1::Summary> Summarize(const Timeline& timeline, size_t top,
                                      const std::filesystem::path& scratch) {
  v1::Summary summary;
  TACHO_RETURN_IF_ERROR(ListBenchmarks(timeline, summary));
  Verifier verifier;
  RankTotals totals;
  KernelTable kernels;
  OperatorKernels operators(summary);
  XlaOperations xla(timeline);
  UtilisationTable utilisation;
  DeviceCounters counters;
  CollectiveSpans spans;
  TACHO_RETURN_IF_ERROR(
      ReadPass(timeline,
               std::to_array<Accumulator*>({&verifier, &totals, &kernels, &operators, &xla,
                                            &utilisation, &counters, &spans}),
               scratch));
  *summary.mutable_verification() = verifier.Finish(timeline);
  totals.Finish(timeline, summary);
  kernels.Finish(top, summary);
  operators.Finish(top, summary);
  utilisation.Finish(top, summary);
  counters.Finish(summary);
  spans.Finish(summary);
  TACHO_ASSIGN_OR_RETURN(const std::vector<v1::XlaOperation> operations, xla.Finish(top));
  summary.mutable_xla_operations()->Add(operations.begin(), operations.end());
  return summary;
}

}  // namespace tacho
