#pragma once

#include <sys/types.h>

#include <atomic>
#include <cstdint>

#include "collectors/cupti/inject/governor.h"
#include "collectors/cupti/inject/link.h"
#include "collectors/cupti/inject/ring_writer.h"
#include "collectors/cupti/inject/tracer.h"
#include "collectors/cupti/inject/usage.h"

namespace tacho::inject {

// The recorder inside one process. After Start, its own thread makes every call that could block,
// so that the program's threads never do. It is never destroyed: CUPTI may call it until the end.
class Agent {
 public:
  Agent();

  // False if nothing can be recorded; CUPTI is then untouched.
  bool Start();

  // Has the thread make a last flush. If CUPTI hangs, as when exit is called from a signal handler
  // inside it, this gives up after two seconds.
  void OnExit();
  void OnForkInChild();

 private:
  void Run();
  void RunPeriod();
  void FlushOnSchedule();
  void Answer(uint32_t request);
  void Settle();
  void ChangeLevel(ring::Level level, ring::Cause cause);
  void Report();
  void ReportUsage();
  void Finish();

  const pid_t process_;
  const int64_t period_;
  RingWriter ring_;
  Link link_;
  Tracer tracer_;
  Governor governor_;
  UsageMeter usage_;

  std::atomic<uint32_t> started_ = 0;
  std::atomic<uint32_t> exiting_ = 0;
  std::atomic<uint32_t> finished_ = 0;
  uint32_t answered_ = 0;
  int64_t reported_until_ = 0;
  uint64_t callbacks_seen_ = 0;
  int quiet_periods_ = 0;
  int stale_periods_ = 0;
};

}  // namespace tacho::inject
