#pragma once

#include <cstdint>

#include "collectors/cupti/inject/activity_selection.h"
#include "collectors/cupti/inject/cupti_api.h"
#include "collectors/cupti/inject/link.h"
#include "collectors/cupti/inject/receiver.h"
#include "collectors/cupti/inject/ring_writer.h"
#include "collectors/cupti/ring.h"

namespace tacho::inject {

struct FlushOptions {
  // Have CUPTI report the devices again, which shows whether it still calls us at all.
  bool probe = false;
  // Take unfinished records too. They never get their times.
  bool force = false;
};

// Drives CUPTI, until another profiler takes it over. Nothing tells who holds CUPTI's one pair of
// buffer callbacks, so that is inferred. One thread at a time, and one Tracer in a process.
class Tracer {
 public:
  Tracer(RingWriter& ring, Link& link);

  // CUPTI is not loaded until the first level other than kOff. Does nothing after a takeover.
  void SetLevel(ring::Level level, ring::Cause cause);
  void Flush(FlushOptions options);
  // At kOff: takes its buffers back, and makes no call of CUPTI until the next other level.
  void Detach();

  // Its level, cause, complete_until and CUPTI's version and error.
  [[nodiscard]] const ring::Tick& state() const { return state_; }
  // CUPTI has a buffer of ours, with unfinished work in it unless a profiler has taken over.
  [[nodiscard]] bool waiting_for_buffer();
  Receiver& receiver() { return receiver_; }

 private:
  bool Attach();
  void Fail(ring::Cause cause, CUptiResult error);
  void Yield(CUptiResult error);

  CuptiApi cupti_;
  ActivitySelection selection_;
  Receiver receiver_;
  ring::Tick state_;
  bool attached_ = false;
  bool yielded_ = false;
  // Silence after a probe counts only once a probe has been seen to work.
  bool probe_works_ = false;
  int trial_probes_ = 0;
  // Up to here, the callbacks are known to have been ours.
  int64_t proven_until_ = 0;
};

}  // namespace tacho::inject
