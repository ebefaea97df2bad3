#pragma once

#include "daemon/metrics/page.h"
#include "daemon/store/store.h"

namespace tacho {

// The latest readings of this host's pollers, and their recent Xids. A reading that is stale is
// left out, not repeated.
void AddDeviceMetrics(const Store& store, MetricsPage& page);

}  // namespace tacho
