#include <thread>

#include "tests/daemon/store/fixtures.h"

namespace tacho::test {
namespace {

using ImportTest = StoreFixture;

TEST_F(ImportTest, TakesBatchesOfSeveralSourcesFromSeveralThreadsInAnyOrder) {
  ASSERT_OK_AND_ASSIGN(const auto import, store_->BeginImport("job"));
  {
    std::vector<std::jthread> threads;
    threads.reserve(3);
    for (uint64_t part = 0; part < 3; ++part) {
      threads.emplace_back([&, part] {
        for (uint64_t i = 0; i < 5; ++i) {
          const Batch batch = NumberedKernels((3 * (4 - i) + part) * 5000, 5000);
          EXPECT_OK(import->Append(0, batch));
          EXPECT_OK(import->Append(2, batch));
        }
      });
    }
  }
  std::vector<v1::Source> sources(3, FileSource("d"));
  sources[2].set_state(v1::SOURCE_STATE_ENDED_ABRUPTLY);
  EXPECT_EQ(import->FinishFile(sources)->events, 150'000);
  EXPECT_EQ(store_->ListJobs(), Lines());
  ASSERT_OK(import->Commit());

  ASSERT_OK_AND_ASSIGN(const auto snapshot, store_->OpenSnapshot({"job"}));
  ASSERT_EQ(snapshot->sources().size(), 3);
  for (size_t i = 0; i < 3; ++i) {
    const v1::Source& source = snapshot->sources()[i];
    EXPECT_TRUE(*ScanIds(*snapshot, i) == Numbers(0, i == 1 ? 0 : 75'000));
    EXPECT_EQ(source.job(), "job");
    EXPECT_EQ(source.state(), i == 2 ? v1::SOURCE_STATE_ENDED_ABRUPTLY : v1::SOURCE_STATE_COMPLETE);
    EXPECT_THAT(store_->Resume(source.id(), ""), FailsWith(absl::StatusCode::kNotFound, "secret"));
  }
}

TEST_F(ImportTest, LeavesNothingUnlessCommitted) {
  const uint64_t before = store_->bytes_on_disk();
  {
    ASSERT_OK_AND_ASSIGN(const auto import, store_->BeginImport("job"));
    ASSERT_OK(import->Append(0, NumberedKernels(0, 100)));
    ASSERT_OK(import->FinishFile({FileSource("d")}));
  }
  EXPECT_EQ(store_->ListJobs(), Lines());
  EXPECT_EQ(store_->bytes_on_disk(), before);
}

TEST_F(ImportTest, StoresAFileOnceInEachJobAndKeepsNoBytesOfTheRest) {
  ASSERT_OK(ImportEvents(*store_, "job", "earlier", NumberedKernels(0, 1)));
  const uint64_t before = store_->bytes_on_disk();
  ASSERT_OK_AND_ASSIGN(const auto import, store_->BeginImport("job"));
  ASSERT_OK(import->Append(0, NumberedKernels(0, 70'000)));
  import->DiscardFile();
  const auto is_duplicate = [&](absl::string_view digest, size_t events) {
    EXPECT_OK(import->Append(0, NumberedKernels(7, events)));
    return import->FinishFile({FileSource(digest)})->duplicate;
  };
  EXPECT_TRUE(is_duplicate("earlier", 70'000));
  EXPECT_FALSE(is_duplicate("new", 2));
  EXPECT_TRUE(is_duplicate("new", 2));
  EXPECT_FALSE(is_duplicate("racing", 3));
  ASSERT_OK(ImportEvents(*store_, "job", "racing", NumberedKernels(7, 3)));
  ASSERT_OK(import->Commit());
  ASSERT_OK(ImportEvents(*store_, "other", "earlier", NumberedKernels(0, 1)));

  ASSERT_OK_AND_ASSIGN(const auto snapshot, store_->OpenSnapshot({"job", "other"}));
  ASSERT_EQ(snapshot->sources().size(), 4);
  EXPECT_EQ(*ScanIds(*snapshot, 2), Numbers(7, 2));
  EXPECT_NE(snapshot->sources()[0].id(), snapshot->sources()[3].id());
  EXPECT_LT(store_->bytes_on_disk(), before + 5000);
}

TEST_F(ImportTest, WritesEarlyWhenManySourcesHoldMuchText) {
  ASSERT_OK_AND_ASSIGN(const auto import, store_->BeginImport("job"));
  const uint64_t before = store_->bytes_on_disk();
  for (size_t source = 0; source < 40; ++source) {
    Batch batch = NumberedKernels(source, 1);
    batch.mutable_events()[0].shape = batch.Intern(Shape{.name = std::string(1 << 20, 'x')});
    ASSERT_OK(import->Append(source, batch));
  }
  EXPECT_GT(store_->bytes_on_disk(), before);
  ASSERT_OK(import->FinishFile(std::vector(40, FileSource("d"))));
  ASSERT_OK(import->Commit());
  ASSERT_OK_AND_ASSIGN(const auto snapshot, store_->OpenSnapshot({"job"}));
  for (size_t i = 0; i < 40; ++i) EXPECT_EQ(*ScanIds(*snapshot, i), Numbers(i, 1));
}

TEST_F(ImportTest, RefusesAFileOfWhichABatchWasRefused) {
  const auto refused = FailsWith(absl::StatusCode::kInvalidArgument, "out of range");
  ASSERT_OK_AND_ASSIGN(const auto import, store_->BeginImport("job"));
  Batch batch = NumberedKernels(0, 2);
  batch.mutable_events()[1].duration = Nanos(-1);
  EXPECT_THAT(import->Append(0, batch), refused);
  EXPECT_THAT(import->FinishFile({FileSource("d")}), refused);
}

}  // namespace
}  // namespace tacho::test
