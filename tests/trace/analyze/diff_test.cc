#include "trace/analyze/diff.h"

#include <gtest/gtest.h>

#include "tests/trace/analyze/support.h"

namespace tacho::test {
namespace {

v1::Summary KernelsOf(const std::map<std::string, int64_t>& times, int steps = 0) {
  auto summary = FromText<v1::Summary>("kernels: 1 ranks { kernels: 1 }");
  summary.set_steps(steps);
  for (const auto& [name, ns] : times) {
    v1::NamedTime& kernel = *summary.add_top_kernels();
    kernel.set_name(name);
    kernel.mutable_time()->set_total_ns(ns);
    summary.set_kernel_time_ns(summary.kernel_time_ns() + ns);
  }
  return summary;
}

TEST(Diff, ListsWhatChangedByMoreThanTwoPercentTheLargestFirst) {
  const v1::TraceDiff diff =
      DiffSummaries(KernelsOf({{"same", 1000}, {"slower", 1000}, {"faster", 1000}, {"gone", 300}}),
                    KernelsOf({{"same", 1020}, {"slower", 1021}, {"faster", 500}, {"new", 400}}),
                    std::nullopt)
          .value();
  std::vector<std::pair<std::string, v1::ChangeKind>> changes;
  for (const v1::Change& change : diff.changes())
    changes.emplace_back(change.name(), change.change());
  EXPECT_EQ(changes, (decltype(changes){{"kernel time", v1::CHANGE_KIND_FASTER},
                                        {"faster", v1::CHANGE_KIND_FASTER},
                                        {"new", v1::CHANGE_KIND_ADDED},
                                        {"gone", v1::CHANGE_KIND_GONE},
                                        {"slower", v1::CHANGE_KIND_SLOWER}}));
}

TEST(Diff, ComparesOneStepWhenBothSidesHaveSteps) {
  const auto regressions = [](int steps_after) {
    return DiffSummaries(KernelsOf({{"k", 1000}}, 10), KernelsOf({{"k", 3000}}, steps_after), 5)
        .value()
        .regressions();
  };
  EXPECT_EQ(regressions(30), 0);
  EXPECT_EQ(regressions(0), 2);
}

TEST(Diff, ARegressionIsOverTheLimitAndLargeEnoughToMatter) {
  const struct {
    const char* name;
    int64_t before;
    int64_t after;
    uint64_t regressions;
  } kCases[] = {{"at the limit", 10'000, 11'000, 0},
                {"past it", 10'000, 11'001, 1},
                {"just under 1% of kernel time", 500, 999, 0},
                {"1% of it", 500, 1000, 1}};
  for (const auto& c : kCases) {
    EXPECT_EQ(DiffSummaries(KernelsOf({{"k", c.before}, {"rest", 99'000}}),
                            KernelsOf({{"k", c.after}, {"rest", 99'000}}), 10)
                  .value()
                  .regressions(),
              c.regressions)
        << c.name;
  }
}

TEST(Diff, ALimitWithNothingToCompareIsAnError) {
  EXPECT_TRUE(DiffSummaries(KernelsOf({{"k", 1}}), v1::Summary(), std::nullopt).ok());
  EXPECT_TRUE(
      absl::IsFailedPrecondition(DiffSummaries(KernelsOf({{"k", 1}}), v1::Summary(), 5).status()));
}

}  // namespace
}  // namespace tacho::test
