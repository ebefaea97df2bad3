#include "trace/analyze/summarize.h"

#include "tests/support/status.h"
#include "tests/support/test_job.h"
#include "trace/analyze/kernel_table.h"

namespace tacho::test {
namespace {

v1::Summary SummaryOf(const std::vector<SourceSpec>& sources) {
  const TestJob job(sources);
  return Summarize(job.Open().value(), 10, std::filesystem::temp_directory_path()).value();
}

TEST(Summary, SplitsARanksTimeByWhatItsDevicesDid) {
  const v1::Summary summary = SummaryOf({{"rank: 0",
                                          {Kernel(0ns, 100ns),
                                           AllReduce(60ns, 220ns),
                                           {.kind = Kind::kCopy, .start = 300ns, .duration = 50ns},
                                           Kernel(320ns, 10ns)}},
                                         {"rank: 1", {{.kind = Kind::kOperator, .duration = 1s}}}});
  EXPECT_EQ(summary.slices(), 5);
  EXPECT_EQ(summary.kernels(), 3);
  EXPECT_EQ(summary.kernel_time_ns(), 270);
  const v1::RankSummary& busy = summary.ranks(0);
  EXPECT_EQ(
      std::tuple(busy.compute_ns(), busy.non_compute_ns(), busy.idle_ns(), busy.overlap_percent()),
      std::tuple(110, 160, 80, 25.0));
  EXPECT_FALSE(summary.ranks(1).has_idle_ns() || summary.ranks(1).has_overlap_percent());
  const v1::NamedTime& gemm = summary.top_kernels(1);
  EXPECT_EQ(std::tuple(gemm.name(), gemm.time().count(), gemm.time().mean_ns(),
                       gemm.time().min_ns(), gemm.time().max_ns(), gemm.percent()),
            std::tuple("gemm", 2, 55, 10, 100, 40.74));
}

TEST(Summary, AnOutlierIsCountedButAddsNoTime) {
  const v1::Summary summary =
      SummaryOf({{"", {Kernel(0us, 1us), Kernel(2us, 2h), Kernel(4us, 1us)}}});
  EXPECT_EQ(summary.kernels(), 3);
  EXPECT_EQ(summary.kernel_time_ns(), 2000);
  EXPECT_EQ(summary.end_ns(), 5000);
  EXPECT_EQ(summary.ranks(0).idle_ns(), 3000);
}

TEST(Summary, TwoFilesOfOneRankShareItsDevices) {
  const v1::Summary summary = SummaryOf(
      {{"rank: 0", {Kernel(0s, 1us)}},
       {"rank: 0 inventory { devices { name: 'A' } devices { local_id: 1 } }", {Kernel(1s, 1us)}}});
  ASSERT_EQ(summary.devices_size(), 2);
  EXPECT_EQ(std::tuple(summary.devices(0).name(), summary.devices(0).kernels(),
                       summary.devices(0).inferred()),
            std::tuple("A", 2, false));
}

TEST(KernelTable, PastItsCapItKeepsTheHeaviestAndSaysSo) {
  SourceSpec source;
  for (int i = 0; i < 100; ++i) {
    source.events.push_back(Kernel(1ms * i, i == 3 ? 9us : 1us));
    source.events.back().name = absl::StrCat("k", i);
  }
  const TestJob job({source});
  KernelTable table(/*max_bytes=*/2000);
  ASSERT_OK(ReadPass(job.Open().value(), std::to_array<Accumulator*>({&table}), {}));
  v1::Summary summary;
  table.Finish(1000, summary);
  EXPECT_TRUE(summary.top_kernels_approximate());
  EXPECT_LT(summary.top_kernels_size(), 20);
  EXPECT_EQ(summary.top_kernels(0).name(), "k3");
}

}  // namespace
}  // namespace tacho::test
