// The rules that judge launches against device work.
#include "tests/trace/verify/rule_cases.h"

namespace tacho::test {
namespace {

// Launch 1 at 1 s, with a kernel that ends at 1.001 s.
std::vector<EventSpec> OneHealthyLaunchAnd(std::vector<EventSpec> events) {
  events.push_back(LaunchCall(1s, 1));
  events.push_back(Kernel(1s + 10us, 990us, 1));
  return events;
}

TEST(KernelBeforeLaunch, FiresOnlyBeforeTheCallStarts) {
  ExpectOutcomes(
      "kernel-before-launch",
      {
          {"while the call is running", {{"", {LaunchCall(1s, 1), Kernel(1s, 1us, 1)}}}, "pass"},
          {"1 ns early", {{"", {LaunchCall(1s, 1), Kernel(1s - 1ns, 1us, 1)}}}, "warning 1"},
          {"each kernel of a graph",
           {{"", {LaunchCall(1s, 1), Kernel(1ms, 1us, 1), Kernel(2ms, 1us, 1)}}},
           "warning 2"},
          {"the call is outside the window",
           {{"", {LaunchCall(1s, 1), Kernel(1ms, 1us, 1)}}},
           "warning 1",
           Window(0s, 2ms)},
          {"the outer of two calls counts",
           {{"", {LaunchCall(1s, 1), LaunchCall(1s + 2us, 1), Kernel(1s + 1us, 1us, 1)}}},
           "pass"},
          {"correlation 0 ties nothing",
           {{"", {LaunchCall(1s, 0), Kernel(1ms, 1us, 0)}}},
           "not checked"},
          {"another source's call",
           {{"", {LaunchCall(1s, 1)}}, {"", {Kernel(1ms, 1us, 1)}}},
           "not checked"},
      });
}

TEST(MissingKernel, ExcusesWhatCouldNotHaveBeenRecorded) {
  const EventSpec begin{.kind = Kind::kGraphCaptureBegin, .start = 100ms};
  const EventSpec end{.kind = Kind::kGraphCaptureEnd, .start = 200ms};
  const std::string cut = "file { flaws { kind: FLAW_KIND_TRUNCATED count: 1 } }";
  const auto with = OneHealthyLaunchAnd;
  ExpectOutcomes(
      "missing-kernel",
      {
          {"healthy", {{"", with({})}}, "pass"},
          {"before a matched launch", {{"", with({LaunchCall(500ms, 2)})}}, "warning 1"},
          {"100 ms after the last work", {{"", with({LaunchCall(1101ms, 2)})}}, "pass"},
          {"1 ns later", {{"", with({LaunchCall(1101ms + 1ns, 2)})}}, "warning 1"},
          {"late, in a cut file", {{cut, with({LaunchCall(5s, 2)})}}, "pass"},
          {"early, in a cut file", {{cut, with({LaunchCall(500ms, 2)})}}, "warning 1"},
          {"no launch is matched", {{cut, {LaunchCall(1s, 1)}}}, "warning 1"},
          {"during graph capture", {{"", with({begin, LaunchCall(150ms, 2), end})}}, "pass"},
          {"after graph capture", {{"", with({begin, end, LaunchCall(201ms, 2)})}}, "warning 1"},
          {"it failed", {{"", with({LaunchCall(500ms, 2, {.result = 701})})}}, "pass"},
          {"it had no size",
           {{"", with({LaunchCall(500ms, 2, {.api = Api::kSycl, .global = {1, {0}}})})}},
           "pass"},
          {"a copy call",
           {{"", with({{.kind = Kind::kTransferCall, .start = 500ms, .id = 2}})}},
           "pass"},
          {"still in flight",
           {{"",
             with({LaunchCall(500ms, 2),
                   {.kind = Kind::kInFlight, .start = 2s, .id = 2, .phase = Phase::kInstant}})}},
           "pass"},
          {"beside a loss",
           {{"losses { start_ns: 600000000 end_ns: 700000000 }", with({LaunchCall(500ms, 2)})}},
           "pass"},
          {"kernels were not recorded",
           {{"coverage { end_ns: 9000000000 kinds: EVENT_KIND_LAUNCH }", {LaunchCall(1s, 1)}}},
           "not checked"},
          {"the range profiler was on",
           {{"", {LaunchCall(1s, 1), {.kind = Kind::kUntimedKernel}}}},
           "not checked"},
          {"no launches", {{"", {Kernel(1s, 1us, 1)}}}, "not checked"},
      });
}

TEST(MissingKernel, LooksPastTheWindowAndTheDevice) {
  EventSpec elsewhere = Kernel(2s, 1us, 2);
  elsewhere.track = Track{.pid = "1", .tid = "7", .device = 1};
  const auto with = OneHealthyLaunchAnd;
  ExpectOutcomes(
      "missing-kernel",
      {
          {"queued for ten minutes",
           {{"", with({LaunchCall(500ms, 2), Kernel(10min, 1us, 2)})}},
           "pass",
           Window(0s, 600ms)},
          {"truly missing", {{"", with({LaunchCall(500ms, 2)})}}, "warning 1", Window(0s, 600ms)},
          {"missing elsewhere", {{"", with({LaunchCall(500ms, 2)})}}, "pass", Window(600ms, 2s)},
          {"on another device",
           {{"", with({LaunchCall(500ms, 2), elsewhere})}},
           "pass",
           "devices: '0'"},
      });
}

TEST(MissingLaunch, IsANoteWhereLaunchesWereRecorded) {
  const auto with = OneHealthyLaunchAnd;
  ExpectOutcomes(
      "missing-launch",
      {
          {"healthy", {{"", with({})}}, "pass"},
          {"launched before the recording", {{"", with({Kernel(1ms, 1us, 9)})}}, "note 1"},
          {"a copy", {{"", with({{.kind = Kind::kCopy, .id = 9}})}}, "pass"},
          {"launched before the window",
           {{"", {LaunchCall(1s, 1), Kernel(30s, 1us, 1)}}},
           "pass",
           Window(20s, 40s)},
          {"kernels alone", {{"", {Kernel(1ms, 1us, 9)}}}, "not checked"},
      });
}

TEST(FailedLaunch, FiresOnAnyResultButZero) {
  ExpectOutcomes("failed-launch",
                 {
                     {"success", {{"", {LaunchCall(1s, 1, {.result = 0})}}}, "pass"},
                     {"errors",
                      {{"", {LaunchCall(1s, 1, {.result = 1}), LaunchCall(2s, 0, {.result = -5})}}},
                      "warning 2"},
                     {"no result", {{"", {LaunchCall(1s, 1)}}}, "not checked"},
                 });
}

TEST(ZeroSizeLaunch, CountsACallAndItsKernelOnce) {
  const Launch zero{.api = Api::kVulkan, .global = {2, {4, 0}}};
  const Launch unfilled{.api = Api::kHip, .global = {3, {}}, .zeros_may_be_unknown = true};
  const auto kernel = [](const Launch& launch) {
    EventSpec spec = Kernel(2s, 1us, 1);
    spec.launch = launch;
    return spec;
  };
  ExpectOutcomes(
      "zero-size-launch",
      {
          {"sizes of 1", {{"", {kernel({.api = Api::kVulkan, .global = {2, {4, 1}}})}}}, "pass"},
          {"on the kernel", {{"", {kernel(zero)}}}, "warning 1"},
          {"on the call", {{"", {LaunchCall(1s, 1, zero), Kernel(2s, 1us, 1)}}}, "warning 1"},
          {"on both", {{"", {LaunchCall(1s, 1, zero), kernel(zero)}}}, "warning 1"},
          {"on a call with no correlation", {{"", {LaunchCall(1s, 0, zero)}}}, "warning 1"},
          {"unfilled sizes, and it ran",
           {{"", {LaunchCall(1s, 1, unfilled), kernel(unfilled)}}},
           "pass"},
          {"unfilled sizes, and it did not", {{"", {LaunchCall(1s, 1, unfilled)}}}, "warning 1"},
          {"an unknown API", {{"", {kernel({.global = {1, {0}}})}}}, "not checked"},
          {"no sizes", {{"", {kernel({.api = Api::kCuda})}}}, "not checked"},
      });
}

TEST(Finding, SaysWhatWhereAndWhatToDo) {
  const v1::Verification verification =
      VerifyJob({{"name: 'a.json' rank: 3 inventory { devices {} }",
                  {LaunchCall(1s, 1), Kernel(980ms, 1us, 1)}}});
  EXPECT_EQ(verification.verdict(), v1::VERDICT_WARN);
  ASSERT_EQ(verification.findings_size(), 1);
  EXPECT_THAT(verification.findings(0).message(),
              testing::AllOf(testing::HasSubstr("gemm starts 20.0 ms before launch (a.json, device "
                                                "0 stream 7, 1970-01-01T00:00:00.98Z)"),
                             testing::HasSubstr("Record again")));
  EXPECT_EQ(verification.findings(0).examples(0).rank(), 3);
}

}  // namespace
}  // namespace tacho::test
