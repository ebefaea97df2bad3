#include "collectors/cupti/decoder.h"

#include <random>

#include "collectors/cupti/ring_reader.h"
#include "tests/collectors/cupti/support.h"
#include "tests/support/status.h"
#include "trace/model/args.h"
#include "trace/model/source.h"
#include "trace/model/wire.h"

namespace tacho::cupti {
namespace {

using test::kRingTime;

std::string BytesOf(inject::RingWriter& writer) {
  writer.Publish();
  return std::string((*RingReader::Map(writer.memory().get()))->Copy(0, writer.header().head));
}

Decoded DecodeAll(inject::RingWriter& writer) {
  Decoded decoded;
  EXPECT_OK(Decoder(41, 0, 0).Decode(BytesOf(writer), decoded));
  return decoded;
}

std::string ArgsOf(const Event& event) {
  std::string args;
  AppendArgs(event.shape->args, event.values(), args);
  return args;
}

// Version 1, by hand: jobs that are running now will send this to every later daemon.
TEST(Decoder, ReadsTheFirstVersionsBytesAndSkipsWhatALaterOneAdds) {
  const std::vector<uint32_t> words = {1,           16, 9,    0,  // an epoch, after 9 events
                                       2 | 5 << 16, 24, 4,    0,
                                       0x6d6d6567,  0,            // name 5 is "gemm"
                                       99,          16, 1,    2,  // an unknown type
                                       3 | 6 << 16, 88, 0,    5 | 32 << 16,
                                       1,           7,  // definition 6: device 1, stream 7
                                       2,           3,  4,    64,
                                       1,           1,  2048, 16,
                                       8,           0,  ~0U,  ~0U,
                                       21,          0,  0,    0,  // node 21 of graph 8
                                       4 | 6 << 16, 40, 1000, 0,
                                       1500,        0,  77,   9,
                                       1,           2};  // an event, with 8 more bytes
  Decoder decoder(41, 800, 0);
  Decoded decoded;
  ASSERT_OK(
      decoder.Decode({reinterpret_cast<const char*>(words.data()), words.size() * 4}, decoded));
  EXPECT_EQ(decoder.position(), 800 + words.size() * 4);
  EXPECT_EQ(decoder.accounted(), 10);
  ASSERT_EQ(decoded.batch.events().size(), 1);
  const Event& event = decoded.batch.events()[0];
  EXPECT_EQ(event.shape->name, "gemm");
  EXPECT_EQ(event.kind(), Kind::kKernel);
  EXPECT_EQ(event.interval(), (Interval{TimeAt(1000), TimeAt(1500)}));
  EXPECT_EQ(event.id, 77);
  EXPECT_EQ(Describe(*event.track), "device 1 stream 7");
  EXPECT_EQ(*event.shape->launch, (Launch{.api = Api::kCuda,
                                          .global = {3, {2, 3, 4}},
                                          .local = {3, {64, 1, 1}},
                                          .graph = 8,
                                          .node = 21}));
  EXPECT_EQ(ArgsOf(event),
            R"({"registers per thread":32,"shared memory":2048,"local memory per thread":16})");
}

TEST(Decoder, UnfinishedWorkIsAnInstantAndNoCollective) {
  const auto writer = test::SmallRing();
  for (const ring::Type type : {ring::Type::kEvent, ring::Type::kInFlight, ring::Type::kEvent}) {
    writer->AddEvent(type, {.device = 0, .lane = 13},
                     inject::HashedText::Of("ncclKernel_AllGather"), {.start = 10, .end = 30});
  }
  const Decoded decoded = DecodeAll(*writer);
  const Events events = decoded.batch.events();
  ASSERT_EQ(events.size(), 3);
  EXPECT_EQ(*events[0].shape->collective,
            (Collective{.kind = CollectiveKind::kAllGather, .group = "13"}));
  EXPECT_EQ(events[1].kind(), Kind::kInFlight);
  EXPECT_EQ(events[1].interval(), (Interval{TimeAt(30), TimeAt(30)}));
  EXPECT_EQ(events[1].shape->collective, nullptr);
  EXPECT_EQ(events[2].shape, events[0].shape);
}

TEST(Decoder, UsageBecomesRatesAndUnknownStaysAbsent) {
  const auto writer = test::SmallRing();
  writer->AddUsage({.start = 0, .end = 2'000'000'000, .used = {3'000'000'000, -1, 8, 0, -1, 100}});
  const Decoded decoded = DecodeAll(*writer);
  EXPECT_EQ(ArgsOf(decoded.batch.events()[0]),
            R"({"cpu_percent":150,"major_faults_per_s":4,"read_bytes_per_s":0,)"
            R"("disk_read_bytes_per_s":50})");
}

TEST(Decoder, AMigInstanceGoesByItsOwnUuid) {
  const auto writer = test::SmallRing();
  const ring::Device device = {.uuid = {0xab}, .mig_uuid = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}};
  writer->AddInventory({&device, 1});
  const v1::DeviceInfo info = DecodeAll(*writer).update.inventory().devices(0);
  EXPECT_EQ(info.uuid(), "MIG-01020304-0506-0708-090a-0b0000000000");
  EXPECT_EQ(info.properties_json(), R"({"mig_parent":"GPU-ab000000-0000-0000-0000-000000000000"})");
}

TEST(Decoder, ANameTooLongForTheRingIsMarkedAsCut) {
  const auto writer = test::SmallRing();
  test::AddKernel(*writer, std::string(100'000, 'x'), 1);
  EXPECT_EQ(DecodeAll(*writer).batch.events()[0].shape->name, std::string(8192, 'x') + "...");
}

TEST(Decoder, DamagedBytesGiveAnErrorOrValidData) {
  const auto writer = test::SmallRing();
  const std::array<ring::Device, 2> devices = {{{.name = {'a'}, .id = 0}, {.id = 1}}};
  writer->AddInventory(devices);
  for (uint32_t i = 0; i < 12; ++i) {
    writer->AddEvent(ring::Type::kEvent, {.activity = static_cast<ring::Activity>(i), .lane = 7},
                     inject::HashedText::Of("_Z5scaleIfEvPT_S0_"), {kRingTime, kRingTime + i});
  }
  writer->AddLoss({.start = kRingTime, .end = kRingTime, .count = 3});
  writer->AddUsage({.start = kRingTime, .end = kRingTime + 1});
  writer->AddTick({.start = kRingTime, .end = kRingTime + 1, .level = ring::Level::kFull});
  const std::string healthy = BytesOf(*writer);

  std::mt19937 random(5);
  size_t refused = 0;
  for (size_t at = 0; at < healthy.size(); ++at) {
    std::string bytes = healthy;
    bytes[at] = static_cast<char>(bytes[at] ^ (1 + random() % 255));
    Decoded decoded;
    refused += Decoder(41, 0, 0).Decode(bytes, decoded).ok() ? 0 : 1;
    ASSERT_OK(ValidateUpdate(decoded.update)) << at;
    v1::EventBatch wire;
    ToWire(decoded.batch.events(), kMaxMessageBytes, wire);
    *wire.mutable_update() = decoded.update;
    // Parsing checks that all text is UTF-8.
    ASSERT_TRUE(wire.ParseFromString(wire.SerializeAsString())) << at;
    ASSERT_OK(FromWire(wire)) << at;
  }
  EXPECT_GT(refused, 200);
}

}  // namespace
}  // namespace tacho::cupti
