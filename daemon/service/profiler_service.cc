#include "daemon/service/profiler_service.h"

#include <spdlog/spdlog.h>

#include <thread>

#include "daemon/service/capture.h"
#include "daemon/service/catalog_view.h"
#include "daemon/service/read_streams.h"
#include "daemon/service/recorder_view.h"
#include "daemon/service/rpc.h"
#include "daemon/service/target_reader.h"
#include "trace/analyze/summarize.h"
#include "trace/model/host.h"
#include "trace/model/status.h"
#include "trace/verify/verifier.h"

namespace tacho {
namespace {

constexpr auto kWatchPeriod = std::chrono::milliseconds(100);
constexpr uint32_t kDefaultTop = 10;
constexpr uint32_t kMaxTop = 1000;

}  // namespace

ProfilerService::ProfilerService(Store& store, StoreOptions options)
    : store_(store), options_(std::move(options)), started_(SystemClock().Now()) {}

void ProfilerService::AddCollector(std::function<v1::CollectorStatus()> describe) {
  collectors_.push_back(std::move(describe));
}

void ProfilerService::SetRecorder(cupti::Recorder& recorder) {
  recorder_ = &recorder;
  AddCollector([&recorder] { return DescribeRecorder(recorder); });
}

template <typename Read>
grpc::Status ProfilerService::WithTimeline(grpc::ServerContext& context, const v1::Target& target,
                                           Read read) const {
  const auto reader = TargetReader::Open(store_, target, [&] { return context.IsCancelled(); });
  return ToGrpc(reader.ok() ? read((*reader)->timeline()) : reader.status());
}

grpc::Status ProfilerService::GetStatus(grpc::ServerContext* /*context*/,
                                        const v1::GetStatusRequest* /*request*/,
                                        v1::GetStatusResponse* response) {
  response->set_version(TACHO_VERSION);
  response->set_host(HostName());
  response->set_started_ns(ToNs(started_));
  response->set_store_format(kStoreFormat);
  for (const std::string& name : store_.ListJobs()) {
    const absl::StatusOr<v1::Job> job = DescribeJob(store_, name);
    if (absl::IsNotFound(job.status())) continue;
    if (!job.ok()) return ToGrpc(job.status());
    response->set_jobs(response->jobs() + 1);
    response->set_sources(response->sources() + job->sources());
    response->set_live_sources(response->live_sources() + job->live_sources());
    response->set_events(response->events() + job->events());
  }
  response->set_stored_bytes(store_.bytes_on_disk());
  response->set_max_live_bytes(options_.max_live_bytes);
  response->set_max_live_age_ns(options_.max_live_age.count());
  for (const auto& describe : collectors_) *response->add_collectors() = describe();
  return grpc::Status::OK;
}

grpc::Status ProfilerService::ListDevices(grpc::ServerContext* /*context*/,
                                          const v1::ListDevicesRequest* request,
                                          v1::ListDevicesResponse* response) {
  return ToGrpc(tacho::ListDevices(store_, *request, *response));
}

grpc::Status ProfilerService::WatchDevices(grpc::ServerContext* context,
                                           const v1::WatchDevicesRequest* request,
                                           grpc::ServerWriter<v1::WatchDevicesResponse>* stream) {
  DeviceWatch watch(store_, request->job());
  for (; !context->IsCancelled(); std::this_thread::sleep_for(kWatchPeriod)) {
    const absl::Status status =
        watch.SendChanges([&](const auto& response) { return Send(*stream, response); });
    if (!status.ok()) return ToGrpc(status);
  }
  return grpc::Status::CANCELLED;
}

grpc::Status ProfilerService::ListJobs(grpc::ServerContext* /*context*/,
                                       const v1::ListJobsRequest* request,
                                       v1::ListJobsResponse* response) {
  return ToGrpc(tacho::ListJobs(store_, *request, *response));
}

grpc::Status ProfilerService::GetJob(grpc::ServerContext* /*context*/,
                                     const v1::GetJobRequest* request,
                                     v1::GetJobResponse* response) {
  return ToGrpc(tacho::GetJob(store_, *request, *response));
}

grpc::Status ProfilerService::DeleteJob(grpc::ServerContext* context,
                                        const v1::DeleteJobRequest* request,
                                        v1::DeleteJobResponse* response) {
  absl::StatusOr<v1::Job> job = DescribeJob(store_, request->job());
  const absl::Status status = job.ok() ? store_.DeleteJob(request->job()) : job.status();
  if (!status.ok()) return ToGrpc(status);
  spdlog::info("deleted job '{}' for {}", request->job(), context->peer());
  *response->mutable_job() = *std::move(job);
  return grpc::Status::OK;
}

grpc::Status ProfilerService::ListProcesses(grpc::ServerContext* /*context*/,
                                            const v1::ListProcessesRequest* /*request*/,
                                            v1::ListProcessesResponse* response) {
  if (recorder_ != nullptr) *response = tacho::ListProcesses(*recorder_);
  return grpc::Status::OK;
}

grpc::Status ProfilerService::SetLevel(grpc::ServerContext* /*context*/,
                                       const v1::SetLevelRequest* request,
                                       v1::SetLevelResponse* response) {
  if (recorder_ == nullptr) return {grpc::StatusCode::NOT_FOUND, "this daemon records nothing"};
  return ToGrpc(tacho::SetLevel(*recorder_, *request, *response));
}

grpc::Status ProfilerService::Capture(grpc::ServerContext* context,
                                      const v1::CaptureRequest* request,
                                      v1::CaptureResponse* response) {
  absl::StatusOr<v1::CaptureResponse> capture =
      tacho::Capture(store_, recorder_, *request, [&] { return context->IsCancelled(); });
  if (!capture.ok()) return ToGrpc(capture.status());
  *response = *std::move(capture);
  return grpc::Status::OK;
}

grpc::Status ProfilerService::GetTrace(grpc::ServerContext* context,
                                       const v1::GetTraceRequest* request,
                                       grpc::ServerWriter<v1::GetTraceResponse>* stream) {
  return WithTimeline(*context, request->target(), [&](const Timeline& timeline) {
    return StreamTrace(timeline, request->format(), options_.directory,
                       [&](const auto& response) { return Send(*stream, response); });
  });
}

grpc::Status ProfilerService::ReadBatches(grpc::ServerContext* context,
                                          const v1::ReadBatchesRequest* request,
                                          grpc::ServerWriter<v1::ReadBatchesResponse>* stream) {
  return WithTimeline(*context, request->target(), [&](const Timeline& timeline) {
    return StreamBatches(timeline, [&](const auto& response) { return Send(*stream, response); });
  });
}

grpc::Status ProfilerService::Verify(grpc::ServerContext* context, const v1::VerifyRequest* request,
                                     v1::Verification* response) {
  return WithTimeline(*context, request->target(), [&](const Timeline& timeline) -> absl::Status {
    TACHO_ASSIGN_OR_RETURN(*response, tacho::Verify(timeline, options_.directory));
    return absl::OkStatus();
  });
}

grpc::Status ProfilerService::Summarize(grpc::ServerContext* context,
                                        const v1::SummarizeRequest* request,
                                        grpc::ServerWriter<v1::Summary>* stream) {
  if (request->top() > kMaxTop)
    return {grpc::StatusCode::INVALID_ARGUMENT, absl::StrCat("top may be at most ", kMaxTop)};
  return WithTimeline(*context, request->target(), [&](const Timeline& timeline) -> absl::Status {
    const uint32_t top = request->top() != 0 ? request->top() : kDefaultTop;
    TACHO_ASSIGN_OR_RETURN(v1::Summary summary,
                           tacho::Summarize(timeline, top, options_.directory));
    return StreamSummary(std::move(summary), [&](const auto& part) { return Send(*stream, part); });
  });
}

}  // namespace tacho
