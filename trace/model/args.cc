#include "trace/model/args.h"

#include <array>
#include <charconv>

#include "absl/strings/ascii.h"

namespace tacho {
namespace {

// The position just past the string that opens at `quote`.
size_t StringEnd(absl::string_view json, size_t quote) {
  size_t at = quote + 1;
  while (at < json.size() && json[at] != '"') at += json[at] == '\\' ? 2 : 1;
  return at + 1;
}

}  // namespace

std::optional<int64_t> CanonicalInteger(absl::string_view text) {
  int64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  const bool padded = text.size() > 1 && text[text[0] == '-' ? 1 : 0] == '0';
  if (padded) return std::nullopt;
  return value;
}

void SplitArgs(absl::string_view object, std::string& text, std::vector<int64_t>& values) {
  int depth = 0;
  for (size_t at = 0; at < object.size();) {
    const char c = object[at];
    size_t end = at + 1;
    std::optional<int64_t> integer;
    if (c == '"') {
      end = StringEnd(object, at);
    } else if (c == '{' || c == '[') {
      ++depth;
    } else if (c == '}' || c == ']') {
      --depth;
    } else if (depth == 1 && (c == '-' || absl::ascii_isdigit(c))) {
      end = object.find_first_not_of("0123456789+-.eE", at);
      integer = CanonicalInteger(object.substr(at, end - at));
    }
    if (integer) {
      text.push_back(kArgSlot);
      values.push_back(*integer);
    } else if (!absl::ascii_isspace(c)) {
      const absl::string_view token = object.substr(at, end - at);
      text.append(token.data(), token.size());
    }
    at = end;
  }
}

void AppendArgs(absl::string_view text, std::span<const int64_t> values, std::string& out) {
  for (const int64_t value : values) {
    const size_t slot = text.find(kArgSlot);
    out.append(text.data(), slot);
    std::array<char, 20> digits{};
    out.append(digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr);
    text.remove_prefix(slot + 1);
  }
  out.append(text.data(), text.size());
}

}  // namespace tacho
