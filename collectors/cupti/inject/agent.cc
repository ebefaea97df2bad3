#include "collectors/cupti/inject/agent.h"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <utility>

namespace tacho::inject {
namespace {

constexpr int64_t kDefaultRingKib = 16 << 10;
constexpr int64_t kDefaultCpuPercent = 25;
constexpr int64_t kExitPatience = 2 * kSecond;

// In periods: how long an idle CUPTI is trusted to be ours, how long a capture waits for buffers,
// how long a CUPTI that holds them back is trusted, and when they are taken although it answers.
constexpr int kQuietPeriods = 2;
constexpr int kSettlePeriods = 2;
constexpr int kStalePeriods = 30;
constexpr int kHungPeriods = 240;

std::pair<ring::Level, ring::Cause> InitialLevel() {
  const char* name = Setting("TACHO_LEVEL");
  if (name == nullptr) return {ring::Level::kKernels, ring::Cause::kAsked};
  for (size_t level = 0; level < ring::kLevelNames.size(); ++level) {
    if (strcmp(name, ring::kLevelNames[level]) == 0) {
      return {static_cast<ring::Level>(level), ring::Cause::kAsked};
    }
  }
  return {ring::Level::kKernels, ring::Cause::kUnknownLevel};
}

}  // namespace

Agent::Agent()
    : process_(getpid()),
      period_(NumberSetting("TACHO_FLUSH_MS", 1000) * kMillisecond),
      tracer_(ring_, link_),
      governor_(NumberSetting("TACHO_CPU_PERCENT", kDefaultCpuPercent)) {}

bool Agent::Start() {
  if (!link_.Prepare() || !ring_.Open(NumberSetting("TACHO_RING_KIB", kDefaultRingKib) << 10)) {
    return false;
  }
  // The program's signals must go to its own threads.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  pthread_t thread;
  const auto run = [](void* agent) -> void* {
    static_cast<Agent*>(agent)->Run();
    return nullptr;
  };
  const bool running = pthread_create(&thread, nullptr, run, this) == 0;
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (!running) return false;
  pthread_detach(thread);

  // Here rather than on our thread, so that the first kernel is recorded.
  const auto [level, cause] = InitialLevel();
  tracer_.SetLevel(level, cause);
  reported_until_ = WallNow();
  usage_.Read();
  Report();
  started_ = 1;
  Wake(started_);
  return true;
}

void Agent::OnExit() {
  if (getpid() != process_) return;
  exiting_ = 1;
  Wake(exiting_);
  ++ring_.header().request;
  Wake(ring_.header().request);
  const int64_t deadline = SteadyNow() + kExitPatience;
  while (finished_ == 0 && SteadyNow() < deadline) WaitOn(finished_, 0, deadline - SteadyNow());
}

void Agent::OnForkInChild() {
  link_.CloseInChild();
  ring_.memory().Close();
}

void Agent::Run() {
  pthread_setname_np(pthread_self(), "tacho-recorder");
  while (started_ == 0) WaitOn(started_, 0, kSecond);
  tracer_.receiver().set_own_thread(gettid());

  int64_t next_period = SteadyNow() + period_;
  while (true) {
    // In this order, so that the wait below cannot miss an exit.
    const uint32_t request = ring_.header().request;
    if (exiting_ != 0) return Finish();
    if (SteadyNow() >= next_period) {
      RunPeriod();
      next_period = SteadyNow() + period_;
    } else if (request != answered_) {
      Answer(request);
    } else {
      WaitOn(ring_.header().request, request, next_period - SteadyNow());
    }
  }
}

void Agent::FlushOnSchedule() {
  const std::atomic<uint64_t>& callbacks = tracer_.receiver().signs().finished;
  const bool on = tracer_.state().level != ring::Level::kOff;
  const bool waiting = tracer_.waiting_for_buffer();
  quiet_periods_ = on && !waiting && callbacks == callbacks_seen_ ? quiet_periods_ + 1 : 0;
  const bool quiet = quiet_periods_ > 0 && quiet_periods_ % kQuietPeriods == 0;
  const bool stale = waiting && stale_periods_ > 0 && stale_periods_ % kStalePeriods == 0;
  const int64_t complete_before = tracer_.state().complete_until;
  callbacks_seen_ = callbacks;
  tracer_.Flush({.probe = quiet || stale});
  // Force tells a takeover from a long kernel, but costs that kernel its times, and ranks do wait
  // minutes for a checkpoint. Yet a job that hangs is killed in the end, with its evidence.
  if (stale && (callbacks == callbacks_seen_ || stale_periods_ >= kHungPeriods)) {
    tracer_.Flush({.probe = true, .force = true});
  }
  stale_periods_ = tracer_.state().complete_until == complete_before ? stale_periods_ + 1 : 0;
  callbacks_seen_ = callbacks;
}

void Agent::RunPeriod() {
  FlushOnSchedule();
  ReportUsage();

  Receiver& receiver = tracer_.receiver();
  const RecordCounts counts = receiver.counts();
  const std::optional<ring::Cause> trouble = governor_.Judge(
      {.elapsed = SteadyNow(),
       .own_cpu = ReadClock(CLOCK_THREAD_CPUTIME_ID) + receiver.signs().borrowed_cpu,
       .timed = counts.timed,
       .untimed = counts.untimed});
  if (const ring::Level level = tracer_.state().level; trouble && level != ring::Level::kOff) {
    ChangeLevel(static_cast<ring::Level>(static_cast<int>(level) - 1), *trouble);
  }
  Report();
}

void Agent::Answer(uint32_t request) {
  const uint32_t level = ring_.header().wanted_level.exchange(ring::kNone);
  // Also before a change of level, which must not turn off what another profiler now relies on.
  Settle();
  if (level < ring::kLevelNames.size() && exiting_ == 0) {
    ChangeLevel(static_cast<ring::Level>(level), ring::Cause::kAsked);
  } else if (level == static_cast<uint32_t>(ring::kHandOver) && exiting_ == 0) {
    ChangeLevel(ring::Level::kOff, ring::Cause::kHandedOver);
    Settle();
    tracer_.Detach();
  }
  answered_ = request;
  Report();
}

// Flushes until all that has ended by now is in the ring. Force costs the queued kernels their
// times, so it is used only if the device has made no progress in the meantime.
void Agent::Settle() {
  const int64_t asked_at = WallNow();
  const int64_t deadline = SteadyNow() + kSettlePeriods * period_;
  tracer_.Flush({.probe = !tracer_.waiting_for_buffer()});
  const int64_t complete_at_first = tracer_.state().complete_until;
  while (tracer_.state().complete_until < asked_at) {
    if (SteadyNow() >= deadline) {
      const bool stale = tracer_.state().complete_until == complete_at_first;
      if (stale) tracer_.Flush({.probe = true, .force = true});
      return;
    }
    WaitOn(exiting_, 0, std::min(period_ / 10, 100 * kMillisecond));
    if (exiting_ != 0) return;
    tracer_.Flush({});
  }
}

void Agent::ChangeLevel(ring::Level level, ring::Cause cause) {
  Report();
  tracer_.SetLevel(level, cause);
  // Neither level covers the time that CUPTI took to change.
  reported_until_ = WallNow();
}

void Agent::ReportUsage() {
  const ring::Usage usage = usage_.Read();
  tracer_.receiver().WithRing([&](RingWriter& ring, Translator&) { ring.AddUsage(usage); });
}

void Agent::Report() {
  ring::Tick tick = tracer_.state();
  tick.end = WallNow();
  tick.monotonic = SteadyNow();
  tick.start = std::min(reported_until_, tick.end);
  tick.answered = answered_;
  const bool ranges_over = tick.level != ring::Level::kFull && !tracer_.waiting_for_buffer();
  tracer_.receiver().WithRing([&](RingWriter& ring, Translator& translator) {
    if (ranges_over) translator.ClearRanges();
    translator.WriteInventory(/*again=*/false);
    if (ring.AddTick(tick)) reported_until_ = tick.end;
  });
  if (!link_.Maintain(ring_.memory())) return;
  // The daemon may have a new store.
  tracer_.receiver().WithRing(
      [](RingWriter&, Translator& translator) { translator.WriteInventory(/*again=*/true); });
}

// No probe: the driver may be shutting down, and only a flush is known to be safe then.
void Agent::Finish() {
  tracer_.Flush({.force = true});
  tracer_.receiver().Stop();
  tracer_.receiver().WithRing(
      [](RingWriter&, Translator& translator) { translator.ClearRanges(); });
  ReportUsage();
  Report();
  ring_.header().ended = 1;
  link_.Notify();
  finished_ = 1;
  Wake(finished_);
}

}  // namespace tacho::inject
