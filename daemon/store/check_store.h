#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace tacho {

class FileSystem;

// Reads all of a store that no daemon has open, and returns a line for each damaged place, with its
// file and offset: none if it is whole. It changes no data. An error means that it could not check:
// NOT_FOUND if there is no store, FAILED_PRECONDITION if it is in use or of a newer format.
absl::StatusOr<std::vector<std::string>> CheckStore(const std::filesystem::path& directory,
                                                    FileSystem* file_system = nullptr);

}  // namespace tacho
