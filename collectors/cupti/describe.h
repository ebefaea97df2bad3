// What the ring's records mean in tacho's model. Enums and times must have been checked.
#pragma once

#include <cstdint>
#include <string>

#include "absl/strings/string_view.h"
#include "collectors/cupti/names.h"
#include "collectors/cupti/ring.h"
#include "tacho/v1/source.pb.h"
#include "trace/model/batch.h"

namespace tacho::cupti {

// An event of `batch` that lacks only its times and correlation. `process` labels host threads.
Event DescribeEvent(const ring::Definition& definition, const ReadableName& name, bool in_flight,
                    absl::string_view process, Batch& batch);

// Adds one counter event, with rates over the interval.
void AddUsageEvent(const ring::Usage& usage, absl::string_view process, Batch& batch);

v1::DeviceInfo DescribeDevice(const ring::Device& device);
v1::Coverage DescribeCoverage(const ring::Tick& tick);
v1::Loss DescribeLoss(const ring::Loss& loss);

// The cause and the cure, if a process is not at the level that was asked for; else empty.
std::string ExplainLevel(const ring::Tick& tick);

}  // namespace tacho::cupti
