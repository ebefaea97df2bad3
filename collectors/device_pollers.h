// The daemon's own pollers. docs/devices.md says what they record.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "collectors/poller/poller.h"

namespace tacho {

struct DevicePollerOptions {
  PollerOptions polling;
  // As dlopen takes it. Either may be empty, which turns that poller off.
  std::string nvml_library = "libnvidia-ml.so.1";
  std::filesystem::path sysfs_root = "/sys";
};

// Polls from its construction to its destruction, each of which waits about a second at most for a
// driver. `sink` must outlive it. Safe on any thread.
class DevicePollers {
 public:
  DevicePollers(Sink& sink, const DevicePollerOptions& options);

  // Of NVML, then of sysfs.
  [[nodiscard]] std::vector<PollerStatus> statuses() const;

 private:
  // Null if turned off.
  std::unique_ptr<Poller> nvml_;
  std::unique_ptr<Poller> sysfs_;
};

}  // namespace tacho
