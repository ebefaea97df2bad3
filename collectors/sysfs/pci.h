// Tells accelerators from a host's other PCI devices.
#pragma once

#include <filesystem>
#include <optional>

#include "tacho/v1/source.pb.h"

namespace tacho {

// The device in `folder`, which is named for its address, if it is an accelerator. The model and
// the memory size are among its properties only: a vendor's own library words and counts them
// differently, which would be a conflict.
std::optional<v1::DeviceInfo> DescribePciAccelerator(const std::filesystem::path& folder);

}  // namespace tacho
