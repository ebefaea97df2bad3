// Sysfs files and folders, any of which may be missing, unreadable or gone a moment later.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace tacho {

// Trimmed. Empty if it cannot be read, or is not ASCII text.
std::string ReadAttribute(const std::filesystem::path& file);

// The whole number that starts the file, or that follows `key` in it.
std::optional<int64_t> ReadAttributeNumber(const std::filesystem::path& file,
                                           absl::string_view key = "");

// Sorted. Empty if it cannot be read.
std::vector<std::string> ListFolder(const std::filesystem::path& folder);

}  // namespace tacho
