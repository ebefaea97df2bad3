#include "trace/verify/launch_sizes.h"

#include <gmock/gmock.h>

namespace tacho {
namespace {

TEST(LaunchSizes, EachApiJudgesAZeroInItsOwnWay) {
  using enum Severity;
  const struct {
    Api api;
    const char* version;
    Severity zero_global, zero_local, both;
  } cases[] = {
      {Api::kCuda, "", kWarning, kWarning, kWarning},
      {Api::kHip, "", kWarning, kWarning, kWarning},
      {Api::kVulkan, "", kWarning, kError, kError},
      {Api::kSycl, "", kNote, kWarning, kNote},
      {Api::kOpenCl, "1.2", kWarning, kWarning, kWarning},
      {Api::kOpenCl, "2.0", kWarning, kWarning, kWarning},
      {Api::kOpenCl, "2.1", kNote, kWarning, kNote},
      {Api::kOpenCl, "", kNote, kWarning, kNote},
      {Api::kLevelZero, "", kNote, kWarning, kWarning},
  };
  const Extent zero = {3, {8, 0, 1}};
  const Extent one = {2, {1, 1}};
  for (const auto& c : cases) {
    SCOPED_TRACE(std::string(NameOf(c.api)) + c.version);
    const auto judge = [&](const Extent& global, const Extent& local) {
      return JudgeSizes({.api = c.api, .api_version = c.version, .global = global, .local = local},
                        true);
    };
    EXPECT_FALSE(judge(one, one));
    EXPECT_EQ(judge(zero, one).value().severity, c.zero_global);
    EXPECT_EQ(judge(one, zero).value().severity, c.zero_local);
    EXPECT_EQ(judge(zero, zero).value().severity, c.both);
  }
}

TEST(LaunchSizes, NamesTheDimensionAndTheCure) {
  EXPECT_EQ(JudgeSizes({.api = Api::kVulkan, .global = {3, {8, 0, 1}}}, true).value().description,
            "has a global size of 8,0,1, zero in y: some drivers lose the device on this; skip the "
            "dispatch, or clamp it to 1,1,1");
}

}  // namespace
}  // namespace tacho
