// An event's args are a template and its integers. The template is the object's JSON text, with
// kArgSlot in place of some integers that are values of its own members; integers deeper down,
// such as shapes, repeat with the name and stay in the text. A few counters are written as strings;
// their slots are inside the quotes, and in hexadecimal after `0x`. AppendArgs knows both forms.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace tacho {

// JSON text never holds a raw control character.
inline constexpr char kArgSlot = '\x01';

// Appends the template of `object`, which must be valid JSON, to `text`, with no white space, and
// its integers to `values`. Only an integer that prints back as it was written gets a slot.
void SplitArgs(absl::string_view object, std::string& text, std::vector<int64_t>& values);

// Appends the JSON text. `values` has one for each slot.
void AppendArgs(absl::string_view text, std::span<const int64_t> values, std::string& out);

// The same into memory that has room for `text` and kMaxIntegerBytes a value. Returns its end.
inline constexpr size_t kMaxIntegerBytes = 20;
char* SpellArgs(absl::string_view text, std::span<const int64_t> values, char* out);

// The integer that `text` spells in its one canonical way: no sign but a minus, no leading zero.
std::optional<int64_t> CanonicalInteger(absl::string_view text);

// The value of a member that is a counter in a string, such as `"TS1":"0x1f"`, if it gets a slot.
// `key` starts past its opening quote, and may run on past the closing one. `token` has its quotes.
std::optional<int64_t> QuotedCounter(absl::string_view key, absl::string_view token);

}  // namespace tacho
