#pragma once

#include <memory>

#include "daemon/clickhouse/options.h"
#include "daemon/service/history.h"

namespace tacho::clickhouse {

// All that daemons have shipped there. It connects only when it is asked for something.
std::unique_ptr<History> OpenHistory(const Options& options);

}  // namespace tacho::clickhouse
