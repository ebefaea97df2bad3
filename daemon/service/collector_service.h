#pragma once

#include "daemon/store/store.h"
#include "tacho/v1/collector.grpc.pb.h"

namespace tacho {

// Borrows the store.
class CollectorService final : public v1::Collector::Service {
 public:
  enum class Offer { kPublishOnly, kPublishAndImport };

  CollectorService(Store& store, Offer offer) : store_(store), offer_(offer) {}

  grpc::Status Publish(
      grpc::ServerContext* context,
      grpc::ServerReaderWriter<v1::PublishResponse, v1::PublishRequest>* stream) override;
  grpc::Status Import(grpc::ServerContext* context, grpc::ServerReader<v1::ImportRequest>* stream,
                      v1::ImportResponse* response) override;

 private:
  Store& store_;
  Offer offer_;
};

}  // namespace tacho
