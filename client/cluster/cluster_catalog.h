// What all hosts hold, added up.
#pragma once

#include "client/cluster/hosts.h"

namespace tacho {

absl::StatusOr<v1::GetStatusResponse> StatusOfAll(Hosts& hosts);
absl::StatusOr<v1::ListJobsResponse> JobsOfAll(Hosts& hosts);
// An empty job means all of them.
absl::StatusOr<v1::ListDevicesResponse> DevicesOfAll(Hosts& hosts, const std::string& job);

// Adds one host's part of a job.
void AddJob(const v1::Job& more, v1::Job& sum);

}  // namespace tacho
