// The integer codings of the store's files. Readers take any bytes: past the end, or on nonsense,
// they give zeros and remember that they failed, so callers check once.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <string>

#include "absl/strings/string_view.h"

namespace tacho {

static_assert(std::endian::native == std::endian::little);

template <typename T>
T LoadFixed(const char* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <typename T>
void StoreFixed(T value, char* to) {
  std::memcpy(to, &value, sizeof value);
}

// Maps a difference that has wrapped around to a number that is small if its magnitude is.
constexpr uint64_t ZigZag(uint64_t value) { return (value << 1) ^ (0 - (value >> 63)); }
constexpr uint64_t UnZigZag(uint64_t code) { return (code >> 1) ^ (0 - (code & 1)); }

inline void PutVarint(uint64_t value, std::string& out) {
  for (; value >= 0x80; value >>= 7) out.push_back(static_cast<char>(value | 0x80));
  out.push_back(static_cast<char>(value));
}

inline void PutSigned(int64_t value, std::string& out) { PutVarint(ZigZag(value), out); }

inline void PutSized(absl::string_view bytes, std::string& out) {
  PutVarint(bytes.size(), out);
  out.append(bytes.data(), bytes.size());
}

class ByteCursor {
 public:
  ByteCursor() = default;
  explicit ByteCursor(absl::string_view bytes) : at_(bytes.begin()), end_(bytes.end()) {}

  uint64_t Varint() {
    if (at_ != end_ && static_cast<uint8_t>(*at_) < 0x80) [[likely]] {
      return static_cast<uint8_t>(*at_++);
    }
    uint64_t value = 0;
    for (int shift = 0; shift < 64 && at_ != end_; shift += 7) {
      const auto byte = static_cast<uint8_t>(*at_++);
      value |= uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) return value;
    }
    return Fail();
  }

  int64_t Signed() { return static_cast<int64_t>(UnZigZag(Varint())); }

  uint64_t AtMost(uint64_t limit) {
    const uint64_t value = Varint();
    return value <= limit ? value : Fail();
  }

  absl::string_view Bytes(uint64_t count) {
    if (count > left()) count = Fail();
    at_ += count;
    return {at_ - count, count};
  }

  absl::string_view Sized() { return Bytes(Varint()); }

  uint64_t Fail() {
    failed_ = true;
    at_ = end_;
    return 0;
  }

  [[nodiscard]] size_t left() const { return end_ - at_; }
  [[nodiscard]] bool failed() const { return failed_; }
  // All was read, and no more.
  [[nodiscard]] bool finished() const { return !failed_ && at_ == end_; }

 private:
  const char* at_ = nullptr;
  const char* end_ = nullptr;
  bool failed_ = false;
};

// A noisy number is split into its magnitude, a byte that compresses well, and its low bits, which
// do not. Below kExactMagnitudes, a number is its own magnitude. From there on, each power of two
// has two magnitudes, told apart by the second highest bit.
inline constexpr uint64_t kExactMagnitudes = 4;
inline constexpr uint64_t kMaxMagnitude = 127;
inline constexpr int kLowBitsPadding = 8;

class LowBitsWriter {
 public:
  void Put(uint64_t value, std::string& magnitudes) {
    if (value < kExactMagnitudes) {
      magnitudes.push_back(static_cast<char>(value));
      return;
    }
    const int count = static_cast<int>(std::bit_width(value)) - 2;
    magnitudes.push_back(static_cast<char>(2 * count + (value >> count)));
    const uint64_t low = value & ((uint64_t{1} << count) - 1);
    word_ |= low << used_;
    used_ += count;
    if (used_ >= 64) {
      AppendWord(sizeof word_);
      used_ -= 64;
      word_ = low >> (count - used_);
    }
  }

  // Padded, so that a reader can load whole words.
  std::string Finish() && {
    AppendWord((used_ + 7) / 8);
    bytes_.append(kLowBitsPadding, '\0');
    return std::move(bytes_);
  }

 private:
  void AppendWord(size_t size) { bytes_.append(reinterpret_cast<const char*>(&word_), size); }

  std::string bytes_;
  uint64_t word_ = 0;
  int used_ = 0;
};

class LowBitsReader {
 public:
  LowBitsReader() = default;
  explicit LowBitsReader(absl::string_view bytes) : bytes_(bytes) {}

  uint64_t Get(ByteCursor& magnitudes) {
    const uint64_t magnitude = magnitudes.AtMost(kMaxMagnitude);
    if (magnitude < kExactMagnitudes) return magnitude;
    const uint64_t count = magnitude / 2 - 1;
    if ((position_ + count) / 8 + kLowBitsPadding > bytes_.size()) return magnitudes.Fail();
    const char* at = bytes_.data() + position_ / 8;
    const uint64_t skipped = position_ % 8;
    uint64_t low = LoadFixed<uint64_t>(at) >> skipped;
    if (skipped + count > 64) low |= uint64_t{static_cast<uint8_t>(at[8])} << (64 - skipped);
    position_ += count;
    return ((2 + magnitude % 2) << count) | (low & ((uint64_t{1} << count) - 1));
  }

 private:
  absl::string_view bytes_;
  uint64_t position_ = 0;
};

}  // namespace tacho
