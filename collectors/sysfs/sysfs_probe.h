// PCI accelerators of any vendor, as the kernel shows them.
#pragma once

#include <filesystem>
#include <memory>

#include "collectors/poller/probe.h"

namespace tacho {

// `root` is where sysfs is mounted.
std::unique_ptr<Probe> MakeSysfsProbe(const std::filesystem::path& root);

}  // namespace tacho
