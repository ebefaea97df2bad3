#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "absl/strings/string_view.h"

namespace tacho::test {

// A new folder, removed with all that is in it.
class TempDir {
 public:
  TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

// These throw on failure, which fails the test.
std::string ReadFile(const std::filesystem::path& path);
void WriteFile(const std::filesystem::path& path, absl::string_view content);

// A file or folder under tests/data.
std::filesystem::path TestData(absl::string_view name);

// One of the public traces in ../shared/traces, which are not part of this project. A test that
// gets none skips.
std::optional<std::filesystem::path> RealTrace(absl::string_view name);

}  // namespace tacho::test
