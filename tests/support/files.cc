#include "tests/support/files.h"

#include <cstdlib>
#include <fstream>
#include <sstream>
#include <stdexcept>

namespace tacho::test {
namespace {

// ctest sets the variable. By hand, run a test from the project's root.
std::filesystem::path SourceDir() {
  const char* dir = std::getenv("TACHO_SOURCE_DIR");
  return dir != nullptr ? std::filesystem::path(dir) : std::filesystem::current_path();
}

}  // namespace

TempDir::TempDir() {
  std::string pattern = std::filesystem::temp_directory_path() / "tacho-test-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) throw std::runtime_error("cannot make " + pattern);
  path_ = pattern;
}

TempDir::~TempDir() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string ReadFile(const std::filesystem::path& path) {
  const std::ifstream in(path, std::ios::binary);
  if (!in) throw std::runtime_error("cannot read " + path.string());
  std::ostringstream content;
  content << in.rdbuf();
  return std::move(content).str();
}

void WriteFile(const std::filesystem::path& path, absl::string_view content) {
  std::filesystem::create_directories(path.parent_path());
  std::ofstream out(path, std::ios::binary);
  if (!(out << content << std::flush)) throw std::runtime_error("cannot write " + path.string());
}

std::filesystem::path TestData(absl::string_view name) {
  return SourceDir() / "tests/data" / std::string(name);
}

std::optional<std::filesystem::path> RealTrace(absl::string_view name) {
  std::filesystem::path path = SourceDir().parent_path() / "shared/traces" / std::string(name);
  if (!std::filesystem::exists(path)) return std::nullopt;
  return path;
}

}  // namespace tacho::test
