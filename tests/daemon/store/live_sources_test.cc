#include <thread>

#include "tests/daemon/store/fixtures.h"

namespace tacho::test {
namespace {

class LiveTest : public StoreFixture {
 protected:
  v1::Source Stored() const { return *FirstSource(*store_, "job"); }

  static v1::SourceUpdate LossOf(uint64_t count) {
    v1::SourceUpdate update;
    update.add_losses()->set_count(count);
    return update;
  }
};

TEST_F(LiveTest, ASourceEndsAbruptlyWithAllItAppendedAndResumes) {
  ASSERT_OK_AND_ASSIGN(auto writer, store_->Open(SourceOf("job"), "secret"));
  const std::string id = writer->id();
  EXPECT_THAT(id, testing::MatchesRegex("[0-9a-f]{32}"));
  EXPECT_EQ(Stored().state(), v1::SOURCE_STATE_LIVE);
  ASSERT_OK(writer->Append(5, NumberedKernels(0, 10), LossOf(3)));
  writer = nullptr;
  EXPECT_EQ(Stored().state(), v1::SOURCE_STATE_ENDED_ABRUPTLY);
  Reopen();
  EXPECT_EQ(Stored().state(), v1::SOURCE_STATE_ENDED_ABRUPTLY);

  ASSERT_OK_AND_ASSIGN(writer, store_->Resume(id, "secret"));
  EXPECT_EQ(writer->last_number(), 5);
  EXPECT_EQ(Stored().state(), v1::SOURCE_STATE_LIVE);
  EXPECT_THAT(writer->Append(5, Batch(), {}), FailsWith(absl::StatusCode::kInvalidArgument, "5"));
  ASSERT_OK(writer->Append(9, NumberedKernels(10, 10), LossOf(4)));
  EXPECT_EQ(*writer->Sync(), 9);
  ASSERT_OK(writer->Close());
  writer = nullptr;
  Reopen();
  EXPECT_EQ(Stored().state(), v1::SOURCE_STATE_COMPLETE);
  EXPECT_EQ(Stored().stats().last_batch(), 9);
  EXPECT_EQ(CountLost(Stored()), 7);
  EXPECT_EQ(*StoredIds(*store_, "job"), Numbers(0, 20));
  EXPECT_THAT(store_->Resume(id, "secret"),
              FailsWith(absl::StatusCode::kFailedPrecondition, "complete"));
}

TEST_F(LiveTest, OnlyTheSecretTakesASourceOver) {
  ASSERT_OK_AND_ASSIGN(auto first, store_->Open(SourceOf("job"), "secret"));
  EXPECT_THAT(store_->Open(SourceOf("other", first->id()), "secret"),
              FailsWith(absl::StatusCode::kAlreadyExists, first->id()));
  const auto unknown = FailsWith(absl::StatusCode::kNotFound, "that id and secret");
  for (const char* wrong : {"", "secreT", "secrets"}) {
    EXPECT_THAT(store_->Resume(first->id(), wrong), unknown);
  }
  EXPECT_THAT(store_->Resume("another", "secret"), unknown);
  ASSERT_OK(first->Append(1, NumberedKernels(0, 1), {}));

  ASSERT_OK_AND_ASSIGN(const auto second, store_->Resume(first->id(), "secret"));
  EXPECT_EQ(second->last_number(), 1);
  const auto aborted = FailsWith(absl::StatusCode::kAborted, "resumed");
  EXPECT_THAT(first->Append(2, Batch(), {}), aborted);
  EXPECT_THAT(first->Sync(), aborted);
  EXPECT_THAT(first->Close(), aborted);
  first = nullptr;
  EXPECT_EQ(Stored().state(), v1::SOURCE_STATE_LIVE);
}

TEST_F(LiveTest, TheDeviceGenerationGrowsOnlyWithNews) {
  uint64_t seen = store_->device_generation();
  ASSERT_OK_AND_ASSIGN(const auto writer, store_->Open(SourceOf("job"), ""));
  const auto grows = [&](const Batch& batch, const v1::SourceUpdate& update) {
    seen = store_->device_generation();
    EXPECT_OK(writer->Append(writer->last_number() + 1, batch, update));
    EXPECT_OK(store_->Maintain());
    return store_->device_generation() > seen;
  };
  EXPECT_GT(store_->device_generation(), seen);
  v1::SourceUpdate inventory;
  inventory.mutable_inventory()->add_devices()->set_name("H100");
  EXPECT_TRUE(grows(Batch(), inventory));
  EXPECT_FALSE(grows(Batch(), inventory));
  EXPECT_TRUE(grows(NumberedKernels(0, 1), {}));
  EXPECT_FALSE(grows(NumberedKernels(1, 1), {}));
}

TEST_F(LiveTest, WritersReadersAndSealsRunTogether) {
  options_.max_live_bytes = 1 << 20;
  Reopen();
  {
    std::vector<std::jthread> threads;
    threads.reserve(4);
    for (int i = 0; i < 4; ++i) {
      threads.emplace_back([&, job = absl::StrCat("job", i)] {
        ASSERT_OK_AND_ASSIGN(const auto writer, store_->Open(SourceOf(job), ""));
        for (uint64_t number = 1; number <= 100; ++number) {
          ASSERT_OK(writer->Append(number, NumberedKernels(500 * (number - 1), 500), {}));
          if (number % 20 != 0) continue;
          ASSERT_EQ(*writer->Sync(), number);
          ASSERT_TRUE(*StoredIds(*store_, job) == Numbers(0, 500 * number));
        }
      });
    }
  }
  EXPECT_EQ(store_->ListJobs().size(), 4);
}

TEST_F(LiveTest, TinyBatchesEndUpTogetherHoweverOftenTheLogIsSealed) {
  ASSERT_OK_AND_ASSIGN(const auto writer, store_->Open(SourceOf("job"), ""));
  for (uint64_t i = 0; i < 1000; ++i) {
    ASSERT_OK(writer->Append(i + 1, NumberedKernels(i, 1), {}));
    ASSERT_OK(i % 20 == 19 ? store_->Maintain() : absl::OkStatus());
  }
  EXPECT_EQ(*StoredIds(*store_, "job"), Numbers(0, 1000));
  EXPECT_LT(Stored().stats().stored_bytes(), 3000);
}

}  // namespace
}  // namespace tacho::test
