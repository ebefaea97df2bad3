#include "trace/model/wire.h"

#include "tests/support/status.h"
#include "tests/support/test_job.h"

namespace tacho::test {
namespace {

TEST(Wire, EveryFieldSurvivesARoundTrip) {
  const auto sent = FromText<v1::EventBatch>(R"(
    strings: ['k', 'kernel', '{"n":-1,"s":"x"}', '{"tts":5}', 'other', '{"ph":"N"}']
    tracks { pid: 'p' tid: 't' device: 0 stream: 0 } tracks { pid: 'q' }
    launches { api: API_OPENCL api_version: '1.2' global_size: [0, 2] local_size: 1 result: 0 graph: 0 node: 4 }
    collectives { kind: COLLECTIVE_KIND_BARRIER group: 'g' sequence: 0 instance: 'i' elements: 0 dtype: 'd' }
    start_ns: [-5, 4000000000000000000] duration_ns: [7, 0] name: [0, 4] track: [0, 1]
    phase: [PHASE_SLICE, PHASE_OTHER] kind: [EVENT_KIND_KERNEL, EVENT_KIND_OTHER] correlation: [9, 0]
    category: [1, -1] args: [2, -1] extra: [3, 5] launch: [0, -1] collective: [0, -1])");
  ASSERT_OK_AND_ASSIGN(const Batch batch, FromWire(sent));
  v1::EventBatch returned;
  EXPECT_EQ(ToWire(batch.events(), 1000, returned), 2);
  EXPECT_EQ(returned.DebugString(), sent.DebugString());
  v1::EventBatch small;
  EXPECT_EQ(ToWire(batch.events(), 1, small), 1);
}

TEST(Wire, AnEventWithNoTimeStaysSo) {
  const auto sent = FromText<v1::EventBatch>(R"(
    strings: 'a' tracks {} name: [0, 0, 0] track: [0, 0, 0] start_ns: [0, 0, 5]
    untimed: [false, true, false])");
  ASSERT_OK_AND_ASSIGN(const Batch batch, FromWire(sent));
  v1::EventBatch returned;
  ToWire(batch.events(), 1000, returned);
  EXPECT_THAT(returned.untimed(), testing::ElementsAre(false, true, false));
}

TEST(Wire, AMalformedBatchNamesItsFault) {
  const std::string one = R"(strings: ['a', '{"ts":1}', '{"ph":"B"}'] tracks {} name: 0 track: 0 )";
  for (const auto& [rest, cause] :
       {std::pair("", "column name has 1 rows"),
        std::pair("start_ns: 4000000000000000001", "out of range"),
        std::pair("start_ns: 1 duration_ns: 9223372036854775807", "out of range"),
        std::pair("start_ns: 1 category: 3", "column category, row 0"),
        std::pair("start_ns: 1 launch: -2", "column launch, row 0"),
        std::pair("start_ns: 1 untimed: true", "an untimed event"),
        std::pair("start_ns: 1 kind: 99", "column kind"),
        std::pair("start_ns: 1 args: 0", "row 0: args: not a JSON object"),
        std::pair("start_ns: 1 extra: 1", "column of its own"),
        std::pair("start_ns: 1 extra: 2", "PHASE_OTHER"),
        std::pair("start_ns: 1 phase: PHASE_INSTANT duration_ns: 1", "only a slice"),
        std::pair("start_ns: 1 launches { global_size: [1, 1, 1, 1] }", "over 3")}) {
    EXPECT_THAT(FromWire(FromText<v1::EventBatch>(one + rest)),
                FailsWith(absl::StatusCode::kInvalidArgument, cause));
  }
}

}  // namespace
}  // namespace tacho::test
