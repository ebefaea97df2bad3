#include "collectors/poller/poller_source.h"

#include <set>

#include "tests/collectors/poller/support.h"
#include "tests/support/status.h"

namespace tacho {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::Pair;
using SinkState = test::RecordingSink::State;

TraceTime Second(int64_t second) { return TraceTime(std::chrono::seconds(second)); }
Interval Seconds(int64_t from, int64_t to) { return {.start = Second(from), .end = Second(to)}; }

v1::DeviceInfo GpuNamed(const std::string& uuid) {
  v1::DeviceInfo device;
  device.set_uuid(uuid);
  return device;
}

class PollerSourceTest : public ::testing::Test {
 protected:
  PollerSourceTest() { Restart(); }

  void Restart() {
    source_.emplace(
        sink_, "nvml",
        PollerOptions{.host = "node7", .on_incident = [this](Interval window, auto why) {
                        told_.emplace_back(window, why);
                      }});
  }

  // Each GPU gives one event, whose value is the time.
  absl::Status PollAt(int64_t second, const std::vector<std::string>& gpus = {"GPU-a"}) {
    Sample sample;
    for (const std::string& uuid : gpus) {
      sample.devices.push_back({.info = GpuNamed(uuid), .time = Second(second)});
      sample.devices.back().readings.Add("power_mw", "draw", second);
    }
    return source_->Write(sample, Seconds(second, second));
  }

  absl::Status XidAt(int64_t second) {
    return source_->Report({{.device = GpuNamed("GPU-a"),
                             .time = Second(second),
                             .name = "Xid 79",
                             .args = {{.name = "xid", .value = 79}}}});
  }

  v1::Source Stored() const { return sink_.state().source.value(); }

  std::vector<Interval> Covered() const {
    std::vector<Interval> intervals;
    for (const v1::Source source = Stored(); const auto& coverage : source.coverage()) {
      intervals.push_back(IntervalOf(coverage));
    }
    return intervals;
  }

  uint64_t LostEvents() const {
    uint64_t count = 0;
    for (const v1::Source source = Stored(); const auto& loss : source.losses())
      count += loss.count();
    return count;
  }

  test::RecordingSink sink_;
  std::optional<PollerSource> source_;
  std::vector<std::pair<Interval, std::string>> told_;
};

TEST_F(PollerSourceTest, OpensNoSourceUntilThereIsADevice) {
  ASSERT_OK(PollAt(100, {}));
  ASSERT_OK(PollAt(101, {}));
  EXPECT_FALSE(sink_.state().source);

  ASSERT_OK(PollAt(102));
  const v1::Source source = Stored();
  EXPECT_EQ(source.job(), "host");
  EXPECT_EQ(source.type(), v1::SOURCE_TYPE_POLLER);
  EXPECT_EQ(source.dialect(), "nvml");
  EXPECT_EQ(source.host(), "node7");
  EXPECT_EQ(source.complete_until_ns(), ToNs(Second(102)));
  EXPECT_THAT(sink_.state().events, ElementsAre(R"(power_mw {"draw":102})"));
  EXPECT_THAT(sink_.state().event_devices, ElementsAre(source.inventory().devices(0).local_id()));
}

TEST_F(PollerSourceTest, HostsAndCollectorsHaveTheirOwnIds) {
  std::set<std::string> ids;
  for (const char* host : {"node7", "node8"}) {
    for (const char* collector : {"nvml", "sysfs"}) {
      test::RecordingSink sink;
      ASSERT_OK(PollerSource(sink, collector, {.host = host})
                    .Write({.devices = {{.info = GpuNamed("GPU-a")}}}, Seconds(1, 1)));
      ids.insert(sink.state().source->id());
    }
  }
  EXPECT_EQ(ids.size(), 4);
}

TEST_F(PollerSourceTest, CoversOnlyTheTimeThatItPolled) {
  for (const int second : {100, 101, 107, 114, 115, 50, 51}) ASSERT_OK(PollAt(second));
  Restart();
  for (const int second : {52, 53}) ASSERT_OK(PollAt(second));
  // Late by 5 s, then by 6 s; the clock steps back; the daemon restarts.
  EXPECT_THAT(Covered(),
              ElementsAre(Seconds(100, 107), Seconds(114, 115), Seconds(50, 51), Seconds(52, 53)));
  EXPECT_EQ(sink_.state().events.size(), 9);
}

TEST_F(PollerSourceTest, ADeviceKeepsItsIdAsOthersComeAndGoAndAcrossRestarts) {
  ASSERT_OK(PollAt(1, {"GPU-a", "GPU-b"}));
  ASSERT_OK(PollAt(2, {"GPU-a", "GPU-b"}));
  EXPECT_EQ(sink_.state().inventories, 1);
  ASSERT_OK(PollAt(3, {"GPU-b"}));
  Restart();
  ASSERT_OK(PollAt(4, {"GPU-c", "GPU-b"}));

  const v1::Source source = Stored();
  ASSERT_EQ(source.departed_devices_size(), 1);
  const int64_t a = source.departed_devices(0).local_id();
  const int64_t c = source.inventory().devices(0).local_id();
  const int64_t b = source.inventory().devices(1).local_id();
  EXPECT_THAT(sink_.state().event_devices, ElementsAre(a, b, a, b, b, c, b));
  EXPECT_EQ((std::set{a, b, c}).size(), 3);
}

TEST_F(PollerSourceTest, ADeviceRemovedWhileTheDaemonWasDownDeparts) {
  ASSERT_OK(PollAt(1));
  Restart();
  ASSERT_OK(PollAt(2, {}));
  EXPECT_EQ(Stored().inventory().devices_size(), 0);
  EXPECT_EQ(Stored().departed_devices_size(), 1);
  EXPECT_THAT(Covered(), ElementsAre(Seconds(1, 1)));
}

TEST_F(PollerSourceTest, OpensAgainOnceItsJobIsDeleted) {
  ASSERT_OK(PollAt(1));
  sink_.Change([](SinkState& state) { state = {}; });
  ASSERT_OK(PollAt(2));
  EXPECT_THAT(sink_.state().events, ElementsAre(R"(power_mw {"draw":2})"));
  EXPECT_EQ(Stored().inventory().devices_size(), 1);
  EXPECT_THAT(Stored().losses(), IsEmpty());
}

TEST_F(PollerSourceTest, CountsWhatAFullDiskCost) {
  ASSERT_OK(PollAt(1));
  sink_.Change([](SinkState& state) { state.write_error = absl::ResourceExhaustedError("full"); });
  for (const int second : {2, 3}) EXPECT_FALSE(PollAt(second, {"GPU-a", "GPU-b"}).ok());
  sink_.Change([](SinkState& state) { state.write_error = absl::OkStatus(); });
  for (const int second : {4, 5}) ASSERT_OK(PollAt(second, {"GPU-a", "GPU-b"}));

  const v1::Source source = Stored();
  ASSERT_EQ(source.losses_size(), 1);
  EXPECT_EQ(source.losses(0).count(), 4);
  EXPECT_EQ(source.losses(0).reason(), "the disk was full");
  EXPECT_EQ(IntervalOf(source.losses(0)), Seconds(2, 3));
  EXPECT_EQ(source.inventory().devices_size(), 2);
  EXPECT_THAT(Covered(), ElementsAre(Seconds(1, 1), Seconds(4, 5)));
}

TEST_F(PollerSourceTest, ProducedIsStoredPlusLostWhicheverCallsFail) {
  constexpr int kPolls = 5;
  // Each poll succeeds, or fails in one of three ways: two bits a poll.
  for (int faults = 0; faults < 1 << (2 * kPolls); ++faults) {
    sink_.Change([](SinkState& state) { state = {}; });
    Restart();
    for (int poll = 0; poll <= kPolls; ++poll) {
      const int fault = faults >> (2 * poll) & 3;
      sink_.Change([&](SinkState& state) {
        const absl::Status full = absl::ResourceExhaustedError("full");
        state.write_error = fault == 1 ? full : absl::OkStatus();
        state.sync_error = fault >= 2 ? full : absl::OkStatus();
        state.failed_sync_keeps = fault == 3;
      });
      ASSERT_EQ(PollAt(poll).ok(), fault == 0);
    }
    ASSERT_EQ(sink_.state().events.size() + LostEvents(), kPolls + 1) << faults;
  }
}

TEST_F(PollerSourceTest, AnIncidentIsAnInstantAndABurstSharesAPin) {
  for (const int second : {100, 105, 106}) ASSERT_OK(XidAt(second));
  EXPECT_THAT(sink_.state().events, ::testing::Each(R"(! Xid 79 {"xid":79})"));
  EXPECT_EQ(sink_.state().events.size(), 3);
  EXPECT_THAT(sink_.state().pins, ElementsAre(Pair(Seconds(40, 110), "Xid 79 on GPU-a"),
                                              Pair(Seconds(46, 116), "Xid 79 on GPU-a")));
  EXPECT_EQ(told_, sink_.state().pins);
}

TEST_F(PollerSourceTest, AnIncidentBeforeTheFirstPollLeavesTheInventoryAlone) {
  ASSERT_OK(PollAt(1));
  Restart();
  ASSERT_OK(XidAt(2));
  EXPECT_EQ(Stored().inventory().devices_size(), 1);
}

}  // namespace
}  // namespace tacho
