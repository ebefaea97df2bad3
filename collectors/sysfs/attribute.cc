#include "collectors/sysfs/attribute.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>

#include "absl/strings/ascii.h"

namespace tacho {

std::string ReadAttribute(const std::filesystem::path& file) {
  const int fd = open(file.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (fd < 0) return {};
  // The kernel gives an attribute whole, in one read of a page.
  char page[4096];
  const ssize_t size = read(fd, page, sizeof(page));
  close(fd);
  const absl::string_view text(page, std::max<ssize_t>(size, 0));
  if (!std::ranges::all_of(text, absl::ascii_isascii)) return {};
  return std::string(absl::StripAsciiWhitespace(text));
}

std::optional<int64_t> ReadAttributeNumber(const std::filesystem::path& file,
                                           absl::string_view key) {
  const std::string content = ReadAttribute(file);
  const size_t at = absl::string_view(content).find(key);
  if (at == absl::string_view::npos) return std::nullopt;
  const absl::string_view text =
      absl::StripLeadingAsciiWhitespace(absl::string_view(content).substr(at + key.size()));
  int64_t number = 0;
  if (std::from_chars(text.begin(), text.end(), number).ec != std::errc()) return std::nullopt;
  return number;
}

std::vector<std::string> ListFolder(const std::filesystem::path& folder) {
  std::vector<std::string> names;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    names.push_back(entry->path().filename());
  }
  std::ranges::sort(names);
  return names;
}

}  // namespace tacho
