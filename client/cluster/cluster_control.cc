#include "client/cluster/cluster_control.h"

#include <set>

#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "client/calls.h"
#include "client/cluster/cluster_catalog.h"
#include "trace/model/source.h"
#include "trace/model/text.h"

namespace tacho {
namespace {

using ControlStub = v1::Profiler::Stub;

// How long a daemon waits for its processes to flush or to change level.
constexpr Nanos kProcessPatience = std::chrono::seconds(10);

// The answers of the hosts that had something to do. With none, the first refusal.
template <typename Response, typename Ask>
absl::StatusOr<std::vector<Response>> AskConcerned(Hosts& hosts, Ask ask) {
  std::vector<absl::StatusOr<Response>> answers(hosts.size(), absl::UnavailableError(""));
  TACHO_RETURN_IF_ERROR(hosts.AskAll([&](size_t index, Host& host) {
    answers[index] = ask(index, host);
    const absl::Status& status = answers[index].status();
    return absl::IsNotFound(status) || absl::IsFailedPrecondition(status) ? absl::OkStatus()
                                                                          : status;
  }));
  std::vector<Response> given;
  absl::Status refusal;
  for (absl::StatusOr<Response>& answer : answers) {
    if (answer.ok()) {
      given.push_back(*std::move(answer));
    } else if (absl::IsFailedPrecondition(answer.status()) ||
               (absl::IsNotFound(answer.status()) && refusal.ok())) {
      refusal = answer.status();
    }
  }
  if (given.empty()) return refusal;
  return given;
}

absl::Status NameOneOf(const std::set<std::string>& jobs) {
  return absl::FailedPreconditionError(
      absl::StrCat("several jobs are running; name one of ", absl::StrJoin(jobs, ", ")));
}

// Left to themselves, hosts might each choose another.
absl::StatusOr<std::string> ChooseJobOfAll(Hosts& hosts) {
  TACHO_ASSIGN_OR_RETURN(const v1::ListJobsResponse all, JobsOfAll(hosts));
  std::set<std::string> running;
  const v1::Job* last = nullptr;
  for (const v1::Job& job : all.jobs()) {
    if (job.name() == kHostJob) continue;
    if (job.live_sources() > 0) running.insert(job.name());
    if (last == nullptr || job.end_ns() > last->end_ns()) last = &job;
  }
  if (running.size() > 1) return NameOneOf(running);
  if (last == nullptr)
    return absl::NotFoundError("no host has a job; `tacho doctor` on one says why");
  return running.empty() ? last->name() : *running.begin();
}

// Fills in what each host would otherwise choose for itself.
absl::Status AgreeOnPyTorch(Hosts& hosts, v1::CapturePyTorchRequest& request) {
  TACHO_ASSIGN_OR_RETURN(const v1::GetStatusResponse status, StatusOfAll(hosts));
  std::set<std::string> jobs;
  Nanos longest_poll{0};
  for (const v1::PyTorchProcess& process : status.pytorch_processes()) {
    jobs.insert(process.job());
    // Five seconds is PyTorch's own default.
    longest_poll =
        std::max(longest_poll, process.has_poll_interval_ns() ? Nanos(process.poll_interval_ns())
                                                              : std::chrono::seconds(5));
  }
  if (request.job().empty() && request.pids().empty() && !request.all() && jobs.size() > 1)
    return NameOneOf(jobs);
  if (request.store_as().empty()) {
    const std::string job = !request.job().empty() ? request.job()
                            : jobs.size() == 1     ? *jobs.begin()
                                                   : "all";
    request.set_store_as(absl::StrCat(
        Utf8Prefix(job, 150),
        absl::FormatTime("-pytorch-%Y%m%d-%H%M%E3S", absl::Now(), absl::UTCTimeZone())));
  }
  if (request.has_for_ns() && !request.has_start_ns()) {
    const Nanos warmup = std::chrono::ceil<std::chrono::seconds>(Nanos(request.warmup_ns()));
    request.set_start_ns(
        ToNs(SystemClock().Now() + longest_poll + warmup + std::chrono::milliseconds(1500)));
  }
  return absl::OkStatus();
}

v1::PyTorchCapture JoinCaptures(const std::vector<v1::PyTorchCapture>& of_host) {
  v1::PyTorchCapture all;
  for (const v1::PyTorchCapture& capture : of_host) all.MergeFrom(capture);
  auto& processes = *all.mutable_processes();
  std::stable_sort(
      processes.pointer_begin(), processes.pointer_end(),
      [](const auto* a, const auto* b) { return a->process().rank() < b->process().rank(); });
  return all;
}

}  // namespace

absl::StatusOr<v1::CaptureResponse> CaptureOnAll(Hosts& hosts, v1::CaptureRequest request) {
  // Before anything that may wait for a dead host.
  const TraceTime now = SystemClock().Now();
  if (request.job().empty()) {
    TACHO_ASSIGN_OR_RETURN(*request.mutable_job(), ChooseJobOfAll(hosts));
  }
  const Nanos wait = std::clamp<Nanos>(Nanos(request.for_ns()), Nanos(0), std::chrono::hours(24));
  TACHO_ASSIGN_OR_RETURN(const auto answers,
                         AskConcerned<v1::CaptureResponse>(hosts, [&](size_t, Host& host) {
                           v1::CaptureRequest own = request;
                           own.set_now_ns(host.OnItsClock(now));
                           return CallUnary(*host.profiler, &ControlStub::Capture, own,
                                            hosts.patience() + wait + kProcessPatience);
                         }));
  v1::CaptureResponse all = answers[0];
  for (const v1::CaptureResponse& answer : std::span(answers).subspan(1)) {
    all.set_start_ns(std::min(all.start_ns(), answer.start_ns()));
    all.set_end_ns(std::max(all.end_ns(), answer.end_ns()));
    all.mutable_ranks()->MergeFrom(answer.ranks());
    all.set_ranks_left_out(all.ranks_left_out() + answer.ranks_left_out());
  }
  std::stable_sort(all.mutable_ranks()->pointer_begin(), all.mutable_ranks()->pointer_end(),
                   [](const auto* a, const auto* b) { return a->rank() < b->rank(); });
  return all;
}

absl::Status CapturePyTorchOnAll(Hosts& hosts, v1::CapturePyTorchRequest request,
                                 absl::FunctionRef<void(const v1::PyTorchCapture&)> tell) {
  TACHO_RETURN_IF_ERROR(AgreeOnPyTorch(hosts, request));
  // The daemon waits that long for a trace, and is given as long again to import it.
  const Nanos timeout =
      request.timeout_ns() > 0 ? Nanos(request.timeout_ns()) : std::chrono::minutes(2);
  const Nanos until_due = request.has_start_ns() ? TimeAt(request.start_ns()) -
                                                       SystemClock().Now() + Nanos(request.for_ns())
                                                 : Nanos(0);
  absl::Mutex mutex;
  std::vector<v1::PyTorchCapture> of_host(hosts.size());
  return AskConcerned<bool>(hosts,
                            [&](size_t index, Host& host) -> absl::StatusOr<bool> {
                              v1::CapturePyTorchRequest own = request;
                              if (own.has_start_ns())
                                own.set_start_ns(host.OnItsClock(TimeAt(request.start_ns())));
                              grpc::ClientContext context;
                              hosts.SetDeadline(
                                  context,
                                  until_due + 2 * std::min<Nanos>(timeout, std::chrono::hours(24)));
                              const auto stream = host.profiler->CapturePyTorch(&context, own);
                              for (v1::PyTorchCapture capture; stream->Read(&capture);) {
                                const absl::MutexLock lock(&mutex);
                                of_host[index] = capture;
                                tell(JoinCaptures(of_host));
                              }
                              TACHO_RETURN_IF_ERROR(FromGrpc(stream->Finish()));
                              return true;
                            })
      .status();
}

absl::StatusOr<v1::SetLevelResponse> SetLevelOnAll(Hosts& hosts,
                                                   const v1::SetLevelRequest& request) {
  TACHO_ASSIGN_OR_RETURN(const auto answers,
                         AskConcerned<v1::SetLevelResponse>(hosts, [&](size_t, Host& host) {
                           return CallUnary(*host.profiler, &ControlStub::SetLevel, request,
                                            hosts.patience() + kProcessPatience);
                         }));
  v1::SetLevelResponse all;
  for (const v1::SetLevelResponse& answer : answers) all.MergeFrom(answer);
  return all;
}

absl::StatusOr<v1::DeleteJobResponse> DeleteJobOnAll(Hosts& hosts,
                                                     const v1::DeleteJobRequest& request) {
  TACHO_ASSIGN_OR_RETURN(const auto answers,
                         AskConcerned<v1::DeleteJobResponse>(hosts, [&](size_t, Host& host) {
                           return CallUnary(*host.profiler, &ControlStub::DeleteJob, request,
                                            hosts.patience() + kProcessPatience);
                         }));
  v1::DeleteJobResponse all;
  for (const v1::DeleteJobResponse& answer : answers) AddJob(answer.job(), *all.mutable_job());
  return all;
}

}  // namespace tacho
