#include "collectors/device_pollers.h"

#include "collectors/nvml/nvml_probe.h"
#include "collectors/sysfs/sysfs_probe.h"

namespace tacho {
namespace {

#ifdef TACHO_HAVE_NVML
constexpr bool kBuiltWithNvml = true;
#else
constexpr bool kBuiltWithNvml = false;
#endif

// Long enough that a healthy host's devices are known by the first request.
constexpr Nanos kFirstPollPatience = std::chrono::milliseconds(500);

}  // namespace

DevicePollers::DevicePollers(Sink& sink, const DevicePollerOptions& options) {
  if constexpr (kBuiltWithNvml) {
    if (!options.nvml_library.empty()) {
      nvml_ = std::make_unique<Poller>(sink, "nvml", MakeNvmlProbe(options.nvml_library),
                                       options.polling);
    }
  }
  if (!options.sysfs_root.empty()) {
    sysfs_ = std::make_unique<Poller>(sink, "sysfs", MakeSysfsProbe(options.sysfs_root),
                                      options.polling);
  }
  for (const Poller* poller : {nvml_.get(), sysfs_.get()}) {
    if (poller != nullptr) poller->AwaitFirstPoll(kFirstPollPatience);
  }
}

std::vector<PollerStatus> DevicePollers::statuses() const {
  const char* const no_nvml = kBuiltWithNvml ? "turned off" : "this build was made without nvml.h";
  return {nvml_ ? nvml_->status() : PollerStatus{.name = "nvml", .detail = no_nvml},
          sysfs_ ? sysfs_->status() : PollerStatus{.name = "sysfs", .detail = "turned off"}};
}

}  // namespace tacho
