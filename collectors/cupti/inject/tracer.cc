#include "collectors/cupti/inject/tracer.h"

#include <algorithm>
#include <cstdlib>

namespace tacho::inject {
namespace {

// Of 3.2 MB each, in each context: room for 1.6 million unfinished records. CUPTI's own is 250.
constexpr size_t kMaxDeviceBuffers = 16;
constexpr int kMaxTrialProbes = 10;

// CUPTI's callbacks take no argument of ours.
Receiver* callback_receiver = nullptr;

void CUPTIAPI BufferRequested(uint8_t** buffer, size_t* size, size_t* max_records) {
  const std::span<uint8_t> lent = callback_receiver->OnBufferRequested();
  *buffer = lent.data();
  *size = lent.size();
  *max_records = 0;
}

void CUPTIAPI BufferCompleted(CUcontext, uint32_t, uint8_t* buffer, size_t, size_t valid_bytes) {
  callback_receiver->OnBufferCompleted(buffer, valid_bytes);
}

}  // namespace

Tracer::Tracer(RingWriter& ring, Link& link)
    : selection_(cupti_), receiver_(cupti_, selection_, ring, link) {}

// It sets nothing that would harm a profiler that comes later: no timestamp callback, and no
// promise of zeroed buffers.
bool Tracer::Attach() {
  void* library = OpenCupti();
  if (library == nullptr || !cupti_.Bind(library)) {
    Fail(ring::Cause::kNoCupti, CUPTI_SUCCESS);
    return false;
  }
  cupti_.get_version(&state_.cupti_version);
  if (!HasKnownLayouts(state_.cupti_version) && Setting("TACHO_TRUST_CUPTI") == nullptr) {
    Fail(ring::Cause::kUnknownCupti, CUPTI_SUCCESS);
    return false;
  }

  size_t limit = kMaxDeviceBuffers;
  size_t limit_bytes = sizeof limit;
  cupti_.set_attribute(CUPTI_ACTIVITY_ATTR_DEVICE_BUFFER_POOL_LIMIT, &limit_bytes, &limit);
  cupti_.set_thread_id_type(CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM);
  // CUPTI reads the wall clock, except under WSL.
  if (uint64_t now = 0; cupti_.get_timestamp(&now) == CUPTI_SUCCESS && now != 0) {
    const int64_t shift = WallNow() - static_cast<int64_t>(now);
    if (std::abs(shift) > 3600 * kSecond) receiver_.set_clock_shift(shift);
  }

  callback_receiver = &receiver_;
  if (const CUptiResult result = cupti_.register_callbacks(BufferRequested, BufferCompleted);
      result != CUPTI_SUCCESS) {
    Fail(ring::Cause::kCuptiError, result);
    return false;
  }
  cupti_.enable(CUPTI_ACTIVITY_KIND_DEVICE);
  proven_until_ = WallNow();
  attached_ = true;
  return true;
}

void Tracer::Fail(ring::Cause cause, CUptiResult error) {
  const bool taken = error == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  state_.level = ring::Level::kOff;
  state_.cause = taken ? ring::Cause::kTakenOver : cause;
  state_.cupti_error = error;
}

void Tracer::SetLevel(ring::Level level, ring::Cause cause) {
  if (yielded_ || (!attached_ && level != ring::Level::kOff && !Attach())) return;
  if (state_.level == ring::Level::kOff) proven_until_ = WallNow();
  state_.level = level;
  state_.cause = cause;
  if (!attached_) return;
  if (const CUptiResult result = selection_.Select(level); result != CUPTI_SUCCESS) {
    selection_.Select(ring::Level::kOff);
    Fail(ring::Cause::kCuptiError, result);
  }
}

bool Tracer::waiting_for_buffer() { return !yielded_ && receiver_.pool().OldestLoan().has_value(); }

void Tracer::Flush(FlushOptions options) {
  const int64_t began = WallNow();
  const Receiver::Signs& signs = receiver_.signs();
  const uint64_t callbacks_before = signs.finished;
  const bool waiting = waiting_for_buffer();
  const bool idle = state_.level == ring::Level::kOff && !waiting && !options.probe;
  if (!attached_ || yielded_ || idle) {
    state_.complete_until = began;
    return;
  }
  if (signs.foreign_buffer) return Yield(CUPTI_SUCCESS);

  // Before the first callback, the driver may still be starting.
  const bool trial = !probe_works_ && !options.force && trial_probes_ < kMaxTrialProbes;
  const bool probing = (options.probe || trial) && callbacks_before > 0;
  const uint64_t repeats_before = receiver_.counts().repeated_devices;
  if (probing) {
    trial_probes_ += trial ? 1 : 0;
    cupti_.enable_and_dump(CUPTI_ACTIVITY_KIND_DEVICE);
  }
  receiver_.set_forced(options.force);
  const CUptiResult result = cupti_.flush_all(options.force ? CUPTI_ACTIVITY_FLAG_FLUSH_FORCED : 0);
  receiver_.set_forced(false);

  // An ordinary flush also leaves a buffer out when a kernel in it is still running.
  const bool silent = signs.running == 0 && signs.finished == callbacks_before;
  const bool answer_due = waiting ? options.force : probing && probe_works_;
  if (signs.foreign_buffer || (silent && answer_due)) return Yield(result);

  if (probing && receiver_.counts().repeated_devices > repeats_before) probe_works_ = true;
  if (options.force) receiver_.pool().WriteOff(began);
  state_.complete_until = std::min(began, receiver_.pool().OldestLoan().value_or(began));
  proven_until_ =
      std::max(proven_until_, std::min<int64_t>(state_.complete_until, signs.last_time));
}

void Tracer::Detach() {
  if (waiting_for_buffer()) Flush({.force = true});
  if (attached_ && !yielded_) cupti_.disable(CUPTI_ACTIVITY_KIND_DEVICE);
  attached_ = false;
}

void Tracer::Yield(CUptiResult error) {
  yielded_ = true;
  receiver_.Stop();
  selection_.Relinquish();
  state_.complete_until = WallNow();
  if (state_.level != ring::Level::kOff) {
    receiver_.WithRing([&](RingWriter& ring, Translator&) {
      ring.AddLoss({.start = proven_until_,
                    .end = state_.complete_until,
                    .cause = ring::LossCause::kTakenOver});
    });
  }
  Fail(error == CUPTI_SUCCESS ? ring::Cause::kTakenOver : ring::Cause::kCuptiError, error);
}

}  // namespace tacho::inject
