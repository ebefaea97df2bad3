// Captures, levels and deletions on all hosts at once. A host that does not have the job, or has
// nothing to do for it, is no failure unless all are like that.
#pragma once

#include "client/cluster/hosts.h"

namespace tacho {

// Every host keeps the same moments, each by its own clock.
absl::StatusOr<v1::CaptureResponse> CaptureOnAll(Hosts& hosts, v1::CaptureRequest request);

absl::StatusOr<v1::SetLevelResponse> SetLevelOnAll(Hosts& hosts,
                                                   const v1::SetLevelRequest& request);
absl::StatusOr<v1::DeleteJobResponse> DeleteJobOnAll(Hosts& hosts,
                                                     const v1::DeleteJobRequest& request);

}  // namespace tacho
