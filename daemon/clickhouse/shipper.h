#pragma once

#include <memory>

#include "daemon/clickhouse/options.h"
#include "daemon/service/shipper.h"
#include "daemon/store/store.h"

namespace tacho::clickhouse {

// The queue is borrowed.
std::unique_ptr<Shipper> StartShipper(const Options& options, ShippingQueue& queue);

}  // namespace tacho::clickhouse
