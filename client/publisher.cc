#include <optional>

#include "client/calls.h"

namespace tacho {
namespace {

// Acknowledgements that nobody reads would in the end block the daemon's side of the stream.
constexpr uint64_t kMaxUnacknowledged = 256;

class StreamPublisher final : public Publisher {
 public:
  static absl::StatusOr<std::unique_ptr<Publisher>> Start(v1::Collector::Stub& stub,
                                                          const v1::PublishRequest& first) {
    auto publisher = std::make_unique<StreamPublisher>(stub);
    if (!publisher->stream_->Write(first) || !publisher->stream_->Read(&publisher->opened_))
      return publisher->Broken();
    publisher->sent_ = publisher->acknowledged_ = publisher->opened_.acknowledged();
    return publisher;
  }

  explicit StreamPublisher(v1::Collector::Stub& stub) : stream_(stub.Publish(&context_)) {}

  ~StreamPublisher() override {
    if (outcome_) return;
    context_.TryCancel();
    Finish().IgnoreError();
  }

  [[nodiscard]] const std::string& source_id() const override { return opened_.source_id(); }
  [[nodiscard]] const std::string& secret() const override { return opened_.secret(); }
  [[nodiscard]] uint64_t acknowledged() const override { return acknowledged_; }

  absl::Status Send(v1::EventBatch batch) override {
    batch.set_number(++sent_);
    v1::PublishRequest request;
    *request.mutable_batch() = std::move(batch);
    if (outcome_ || !stream_->Write(request)) return Broken();
    return AwaitAllBut(kMaxUnacknowledged);
  }

  absl::Status Flush() override { return AwaitAllBut(0); }

  absl::Status Close() override {
    v1::PublishRequest request;
    request.mutable_close();
    if (!outcome_) stream_->WriteLast(request, {});
    return Finish();
  }

 private:
  bool ReadAcknowledgement() {
    v1::PublishResponse response;
    if (outcome_ || !stream_->Read(&response)) return false;
    acknowledged_ = response.acknowledged();
    return true;
  }

  absl::Status AwaitAllBut(uint64_t count) {
    while (acknowledged_ + count < sent_) {
      if (!ReadAcknowledgement()) return Broken();
    }
    return absl::OkStatus();
  }

  absl::Status Finish() {
    while (ReadAcknowledgement()) {
    }
    if (!outcome_) outcome_ = FromGrpc(stream_->Finish());
    return *outcome_;
  }

  absl::Status Broken() {
    const absl::Status status = Finish();
    return status.ok() ? absl::FailedPreconditionError("the source is closed") : status;
  }

  grpc::ClientContext context_;
  std::unique_ptr<grpc::ClientReaderWriter<v1::PublishRequest, v1::PublishResponse>> stream_;
  v1::PublishResponse opened_;
  uint64_t sent_ = 0;
  uint64_t acknowledged_ = 0;
  // Set once the call has ended.
  std::optional<absl::Status> outcome_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Publisher>> Client::Publish(const v1::Source& source) const {
  v1::PublishRequest request;
  *request.mutable_open() = source;
  return StreamPublisher::Start(*stubs_->collector, request);
}

absl::StatusOr<std::unique_ptr<Publisher>> Client::Resume(const std::string& source_id,
                                                          const std::string& secret) const {
  v1::PublishRequest request;
  request.mutable_resume()->set_source_id(source_id);
  request.mutable_resume()->set_secret(secret);
  return StreamPublisher::Start(*stubs_->collector, request);
}

}  // namespace tacho
