// Every build must read the stores that earlier releases wrote. Add one for each new format, and
// never write an old one again.
#include <google/protobuf/text_format.h>

#include "absl/strings/str_join.h"
#include "daemon/store/check_store.h"
#include "tests/daemon/store/fixtures.h"

namespace tacho::test {
namespace {

constexpr char kFrozenId[] = "00000000000000000000000000000001";

std::filesystem::path FrozenFolder(uint32_t format) {
  return TestData(absl::StrCat("frozen/store-", format));
}

std::string SpellContents(const Store& store) {
  const auto snapshot = *store.OpenSnapshot(store.ListJobs());
  std::string all;
  for (size_t i = 0; i < snapshot->sources().size(); ++i) {
    v1::Source source = snapshot->sources()[i];
    // It depends on the version of zstd that seals the log.
    source.mutable_stats()->clear_stored_bytes();
    std::string text;
    google::protobuf::TextFormat::PrintToString(source, &text);
    const auto lines = ScanLines(*snapshot, {.source = i, .with_timeless = true});
    absl::StrAppend(&all, text, lines.ok() ? absl::StrJoin(*lines, "\n") : "unreadable", "\n\n");
  }
  return all;
}

using FrozenStoreTest = StoreFixture;

TEST_F(FrozenStoreTest, Format1StillReads) {
  options_.directory = dir_.path() / "copy";
  std::filesystem::copy(FrozenFolder(1) / "data", options_.directory);
  EXPECT_EQ(*CheckStore(options_.directory), Lines());
  Reopen();
  EXPECT_EQ(SpellContents(*store_), ReadFile(FrozenFolder(1) / "contents.txt"));
  EXPECT_EQ((*store_->Resume(kFrozenId, "secret"))->last_number(), 7);

  clock_.Advance(2 * options_.max_live_age);
  ASSERT_OK(store_->Maintain());
  EXPECT_EQ(store_->ListJobs(), (Lines{"imported", "pinned"}));
}

// Run it with --gtest_also_run_disabled_tests once kStoreFormat has grown.
TEST_F(FrozenStoreTest, DISABLED_FreezeThePresentFormat) {
  const std::filesystem::path folder = FrozenFolder(kStoreFormat);
  ASSERT_TRUE(std::filesystem::create_directories(folder));
  std::mt19937_64 random(1);
  ASSERT_OK(ImportEvents(*store_, "imported", "mixed", MixedEvents(random, 200)));
  ASSERT_OK(ImportEvents(*store_, "imported", "regular", NumberedKernels(1, 50)));
  ASSERT_OK_AND_ASSIGN(const auto pinned, store_->Open(SourceOf("pinned"), ""));
  ASSERT_OK(pinned->Append(1, NumberedKernels(1, 10), {}));
  ASSERT_OK(pinned->Close());
  ASSERT_OK(store_->Pin(pinned->id(), {}, "imported"));
  ASSERT_OK_AND_ASSIGN(auto live, store_->Open(SourceOf("live", kFrozenId), "secret"));
  ASSERT_OK(live->Append(1, MixedEvents(random, 40), {}));
  ASSERT_OK(store_->Maintain());
  v1::SourceUpdate update;
  update.mutable_inventory()->add_devices()->set_name("H100");
  update.add_losses()->set_count(3);
  ASSERT_OK(live->Append(7, MixedEvents(random, 40, 2'000'000'000), update));
  live = nullptr;
  // As a kill leaves it, with a log.
  std::filesystem::copy(options_.directory, folder / "data");
  WriteFile(folder / "contents.txt", SpellContents(*store_));
}

}  // namespace
}  // namespace tacho::test
