#pragma once

#include "absl/status/status.h"
#include "daemon/service/gate.h"
#include "tacho/v1/collector.grpc.pb.h"
#include "trace/model/sink.h"

namespace tacho {

using PublishCall = grpc::ServerReaderWriter<v1::PublishResponse, v1::PublishRequest>;

// Runs one Publish call to its end.
absl::Status ServePublish(Sink& sink, Gate& gate, grpc::ServerContext& context,
                          PublishCall& stream);

}  // namespace tacho
