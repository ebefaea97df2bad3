// consumer ADDRESS JOB: publishes one kernel of 2 ms.

#include <tacho/client.h>

#include <chrono>
#include <iostream>

namespace {

absl::Status PublishKernel(const char* address, const char* job) {
  const auto client = tacho::Client::Connect(address);
  if (!client.ok()) return client.status();

  tacho::v1::Source source;
  source.set_job(job);
  source.set_name("consumer");
  const auto publisher = (*client)->Publish(source);
  if (!publisher.ok()) return publisher.status();

  tacho::v1::EventBatch batch;
  batch.add_strings("matmul");
  tacho::v1::Track& track = *batch.add_tracks();
  track.set_device(0);
  track.set_stream(7);
  batch.add_name(0);
  batch.add_track(0);
  batch.add_kind(tacho::v1::EVENT_KIND_KERNEL);
  batch.add_start_ns(std::chrono::system_clock::now().time_since_epoch() /
                     std::chrono::nanoseconds(1));
  batch.add_duration_ns(2'000'000);
  const absl::Status sent = (*publisher)->Send(batch);
  return sent.ok() ? (*publisher)->Close() : sent;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const absl::Status status = PublishKernel(argv[1], argv[2]);
  std::cout << status << "\n";
  return status.ok() ? 0 : 1;
}
