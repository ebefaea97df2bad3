#include <gtest/gtest.h>
#include <isa-l/igzip_lib.h>
#include <zstd.h>

#include "tests/support/files.h"
#include "tests/support/status.h"
#include "tests/trace/import/imported.h"
#include "trace/import/limits.h"

namespace tacho::test {
namespace {

// With a file name in its header, as gzip writes it.
std::string Gzip(std::string text) {
  std::string out(2 * text.size() + 1000, '\0');
  std::string name = "trace.json";
  const auto stream = std::make_unique<isal_zstream>();
  isal_deflate_init(stream.get());
  stream->next_out = reinterpret_cast<uint8_t*>(out.data());
  stream->avail_out = out.size();
  isal_gzip_header header;
  isal_gzip_header_init(&header);
  header.name = name.data();
  header.name_buf_len = name.size() + 1;
  isal_write_gzip_header(stream.get(), &header);
  stream->gzip_flag = IGZIP_GZIP_NO_HDR;
  stream->end_of_stream = 1;
  stream->next_in = reinterpret_cast<uint8_t*>(text.data());
  stream->avail_in = text.size();
  isal_deflate(stream.get());
  out.resize(out.size() - stream->avail_out);
  return out;
}

std::string Zstd(const std::string& text) {
  std::string out(ZSTD_compressBound(text.size()), '\0');
  out.resize(ZSTD_compress(out.data(), out.size(), text.data(), text.size(), 1));
  return out;
}

std::string NumberedSlices(int count) {
  std::string events;
  for (int i = 1; i <= count; ++i) {
    absl::StrAppend(&events, i > 1 ? "," : "", R"({"ph":"X","name":"a","dur":1,"ts":)", i, "}");
  }
  return TraceOf(events);
}

TEST(Input, CompressionChangesNothingNotEvenTheDigest) {
  const std::string text = NumberedSlices(50);
  const std::string plain = Summary(TryImport(text));
  const std::string front = text.substr(0, 333);
  const std::string back = text.substr(333);
  for (const std::string& bytes : {Gzip(text), Zstd(text), Gzip(front) + Gzip("") + Gzip(back),
                                   Zstd(front) + Zstd(back), Gzip(text) + std::string(100, '\0')}) {
    for (const size_t piece_bytes : {1, 3, 1000}) {
      EXPECT_EQ(Summary(TryImport(bytes, {.piece_bytes = piece_bytes})), plain);
    }
  }
  const std::string digest = Import(text).sources[0].file().digest();
  EXPECT_EQ(digest.size(), 32);
  EXPECT_NE(digest, Import(text + " ").sources[0].file().digest());
}

TEST(Input, CompressedDataCutShortIsTruncated) {
  const std::string text = NumberedSlices(8000);
  for (const std::string& bytes : {Gzip(text), Zstd(text)}) {
    const Imported most = Import(bytes.substr(0, bytes.size() * 9 / 10));
    EXPECT_GT(most.events().size(), 3000);
    EXPECT_EQ(most.Flaws(v1::FLAW_KIND_TRUNCATED), 1);
    EXPECT_EQ(Import(bytes.substr(0, 12)).Flaws(v1::FLAW_KIND_TRUNCATED), 1);
  }
  const std::string gzip = Gzip(text);
  const Imported no_checksum = Import(gzip.substr(0, gzip.size() - 1));
  EXPECT_EQ(no_checksum.events().size(), 8000);
  EXPECT_EQ(no_checksum.Flaws(v1::FLAW_KIND_TRUNCATED), 1);
}

TEST(Input, DamagedCompressionIsAnError) {
  std::string gzip = Gzip(NumberedSlices(50));
  EXPECT_THAT(TryImport(gzip + "and then some text"),
              FailsWith(absl::StatusCode::kInvalidArgument, "gzip data is damaged"));
  gzip[gzip.size() - 6] ^= 1;
  EXPECT_THAT(TryImport(gzip), FailsWith(absl::StatusCode::kInvalidArgument, "checksum"));
  EXPECT_THAT(TryImport(Zstd(NumberedSlices(50)) + "and then some text"),
              FailsWith(absl::StatusCode::kInvalidArgument, "zstd data cannot be read"));
}

TEST(Input, NoFlippedGzipByteGivesOtherEvents) {
  const std::string gzip = Gzip(NumberedSlices(20));
  const std::vector<std::string> lines = Import(gzip).Lines();
  for (size_t at = 0; at < gzip.size(); ++at) {
    std::string damaged = gzip;
    damaged[at] = static_cast<char>(~damaged[at]);
    const absl::StatusOr<Imported> imported = TryImport(damaged, {.piece_bytes = 3});
    if (imported.ok() && imported->Flaws(v1::FLAW_KIND_TRUNCATED) == 0) {
      EXPECT_EQ(imported->Lines(), lines) << at;
    }
  }
  const std::string bad_symbol = ReadFile(TestData("../fuzz/seeds/bad-symbol.json.gz"));
  for (size_t piece_bytes = 1; piece_bytes < 100; ++piece_bytes) {
    EXPECT_THAT(TryImport(bad_symbol, {.piece_bytes = piece_bytes}),
                FailsWith(absl::StatusCode::kInvalidArgument, "gzip data is damaged"));
  }
}

TEST(Input, ExpansionHasALimit) {
  const std::string mebibyte = Zstd(std::string(1 << 20, ' '));
  std::string bytes = Zstd(NumberedSlices(1));
  const auto add = [&](size_t count) {
    while (count-- > 0) bytes += mebibyte;
  };
  add(import::kExpansionAllowance >> 20);
  EXPECT_OK(TryImport(bytes));
  add(8);
  EXPECT_THAT(TryImport(bytes), FailsWith(absl::StatusCode::kResourceExhausted, "expands past"));
}

}  // namespace
}  // namespace tacho::test
