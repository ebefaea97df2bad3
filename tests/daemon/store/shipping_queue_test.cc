#include "daemon/store/shipping_queue.h"

#include "tests/daemon/store/fixtures.h"
#include "trace/model/status.h"

namespace tacho::test {
namespace {

class ShippingQueueTest : public StoreFixture {
 protected:
  static constexpr char kId[] = "000000000000000000000000000000aa";
  static constexpr SourceKey kKey = 1;

  void SetUp() override {
    options_.shipped = true;
    Reopen();
  }

  ShippingQueue& queue() { return store_->shipping_queue(); }

  void OpenWriter() {
    ASSERT_OK_AND_ASSIGN(writer_, produced_ == 0 ? store_->Open(SourceOf("job", kId), "secret")
                                                 : store_->Resume(kId, "secret"));
  }

  // Later batches start earlier, so sealing reorders them.
  void Produce(size_t count) {
    Batch batch = NumberedKernels(produced_, count);
    for (Event& event : batch.mutable_events()) event.start -= Nanos(2000 * produced_);
    ASSERT_OK(writer_->Append(writer_->last_number() + 1, batch, {}));
    ASSERT_OK(writer_->Sync().status());
    produced_ += count;
  }

  // Goes on from a copy of the files as they are, which is what a kill leaves.
  void Crash() {
    const std::filesystem::path copy = dir_.path() / absl::StrCat("crash-", ++crashes_);
    std::filesystem::copy(options_.directory, copy);
    writer_ = nullptr;
    options_.directory = copy;
    Reopen();
  }

  void AgeAllOut() {
    ASSERT_OK(store_->Maintain());
    clock_.Advance(2 * options_.max_live_age);
    ASSERT_OK(store_->Maintain());
  }

  // The receiver keeps at most `limit` events of one read, and says so only at the next.
  absl::Status Ship(size_t limit = SIZE_MAX) {
    TACHO_RETURN_IF_ERROR(queue().Begin(kKey).status());
    TACHO_RETURN_IF_ERROR(queue().Acknowledge(kKey, received_.size()));
    TACHO_ASSIGN_OR_RETURN(label_, queue().Read(kKey, [&](Events events) {
      for (const Event& event : events.first(std::min(limit, events.size()))) {
        received_.push_back(event.id);
        --limit;
      }
      return absl::OkStatus();
    }));
    return absl::OkStatus();
  }

  std::vector<uint64_t> ShipAll() {
    absl::Status status = Ship();
    while (status.ok() && !label_.caught_up) status = Ship();
    EXPECT_OK(status);
    EXPECT_OK(queue().Acknowledge(kKey, received_.size()));
    std::ranges::sort(received_);
    return received_;
  }

  std::unique_ptr<SourceWriter> writer_;
  uint64_t produced_ = 0;
  int crashes_ = 0;
  std::vector<uint64_t> received_;
  ShippingQueue::Label label_;
};

TEST_F(ShippingQueueTest, EachEventArrivesOnceWhateverSealsCrashesAndCutsComeBetween) {
  std::mt19937_64 random(5);
  OpenWriter();
  Produce(3);
  for (int step = 0; step < 300; ++step) {
    const uint64_t choice = random() % 20;
    if (choice < 9) {
      Produce(1 + random() % 40);
    } else if (choice < 15) {
      ASSERT_OK(Ship(random() % 120));
    } else if (choice < 19) {
      ASSERT_OK(store_->Maintain());
    } else {
      Crash();
      OpenWriter();
    }
  }
  EXPECT_EQ(ShipAll(), Numbers(0, produced_));
  EXPECT_EQ(label_.source.losses_size(), 0);
}

TEST_F(ShippingQueueTest, OnlyWhatAgedOutUnsentIsALoss) {
  OpenWriter();
  Produce(10);
  Produce(20);
  ASSERT_OK(Ship(15));
  AgeAllOut();
  Produce(5);
  ASSERT_OK(Ship(0));
  Crash();
  std::vector<uint64_t> expected = Numbers(0, 15);
  std::ranges::copy(Numbers(30, 5), std::back_inserter(expected));
  EXPECT_EQ(ShipAll(), expected);

  OpenWriter();
  AgeAllOut();
  ASSERT_OK(Ship());
  EXPECT_EQ(CountLost(*FirstSource(*store_, "job")), 35);
  ASSERT_EQ(label_.source.losses_size(), 1);
  EXPECT_EQ(label_.source.losses(0).count(), 15);
  EXPECT_EQ(label_.source.losses(0).reason(), "aged out before it was forwarded");
  EXPECT_EQ(label_.source.losses(0).start_ns(), -10'000);
}

TEST_F(ShippingQueueTest, AnEndedSourceWithNothingLeftStaysUntilItsLossIsShipped) {
  OpenWriter();
  Produce(10);
  ASSERT_OK(writer_->Close());
  writer_ = nullptr;
  AgeAllOut();
  AgeAllOut();
  EXPECT_THAT(ShipAll(), testing::IsEmpty());
  EXPECT_EQ(CountLost(label_.source), 10);
  ASSERT_OK(queue().Settle(kKey, label_));
  ASSERT_OK(store_->Maintain());
  EXPECT_EQ(store_->ListJobs(), Lines());
}

TEST_F(ShippingQueueTest, ASourceThatResumesIsPendingAgainUnlessItWasGivenUp) {
  OpenWriter();
  Produce(10);
  writer_ = nullptr;
  EXPECT_EQ(queue().ListPending()->at(0).backlog, 10);
  ShipAll();
  ASSERT_OK(queue().Settle(kKey, label_));
  EXPECT_THAT(*queue().ListPending(), testing::IsEmpty());

  OpenWriter();
  Produce(3);
  writer_ = nullptr;
  ASSERT_OK(queue().Settle(kKey, label_));
  EXPECT_EQ(queue().ListPending()->at(0).backlog, 3);

  ASSERT_OK(queue().GiveUp(kKey));
  Crash();
  OpenWriter();
  Produce(3);
  EXPECT_THAT(*queue().ListPending(), testing::IsEmpty());
}

TEST_F(ShippingQueueTest, ALargeImportGoesOnFromTheMiddleOfAChunk) {
  ASSERT_OK(ImportEvents(*store_, "job", "file", NumberedKernels(0, 70'000)));
  ASSERT_OK(Ship(5000));
  EXPECT_FALSE(label_.caught_up);
  const std::string secret = label_.secret;
  Crash();
  EXPECT_EQ(ShipAll(), Numbers(0, 70'000));
  EXPECT_EQ(label_.secret, secret);
}

TEST_F(ShippingQueueTest, WhatTheReceiverForgetsIsALoss) {
  OpenWriter();
  Produce(10);
  ShipAll();
  received_.resize(6);
  Produce(1);
  EXPECT_THAT(ShipAll(), testing::ElementsAre(0, 1, 2, 3, 4, 5, 10));
  EXPECT_EQ(CountLost(label_.source), 4);
}

TEST_F(ShippingQueueTest, ADamagedChunkIsALossAndTheRestArrives) {
  const QuietLog quiet;
  ASSERT_OK(ImportEvents(*store_, "job", "file", NumberedKernels(0, 70'000)));
  for (const auto& entry : std::filesystem::directory_iterator(options_.directory)) {
    if (entry.path().extension() != ".chunks") continue;
    std::string bytes = ReadFile(entry.path());
    bytes[20] ^= 1;
    WriteFile(entry.path(), bytes);
  }
  EXPECT_EQ(ShipAll(), Numbers(kMaxChunkEvents, 70'000 - kMaxChunkEvents));
  EXPECT_EQ(CountLost(label_.source), kMaxChunkEvents);
}

TEST_F(ShippingQueueTest, SealingStillJoinsSmallBatchesDuringAnOutage) {
  OpenWriter();
  Produce(1);
  ASSERT_OK(Ship(0));
  for (int i = 0; i < 50; ++i) Produce(1);
  const uint64_t in_log = FirstSource(*store_, "job")->stats().stored_bytes();
  ASSERT_OK(store_->Maintain());
  EXPECT_LT(FirstSource(*store_, "job")->stats().stored_bytes(), in_log / 5);
  EXPECT_EQ(ShipAll(), Numbers(0, 51));
}

}  // namespace
}  // namespace tacho::test
