#pragma once

#include <toml++/toml.h>

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"

namespace tacho {

// "FILE: line 3: what"
inline absl::Status TomlError(const std::string& file, const toml::source_region& place,
                              absl::string_view what) {
  const auto line = place.begin.line;
  return absl::InvalidArgumentError(
      absl::StrCat(file, line > 0 ? absl::StrCat(": line ", line) : "", ": ", what));
}

inline absl::StatusOr<toml::table> ReadTomlFile(const std::string& file) {
  try {
    return toml::parse_file(file);
  } catch (const toml::parse_error& error) {
    return TomlError(file, error.source(), std::string(error.description()));
  }
}

}  // namespace tacho
