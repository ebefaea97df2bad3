#pragma once

#include <sys/types.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <span>

#include "collectors/cupti/inject/activity_selection.h"
#include "collectors/cupti/inject/buffer_pool.h"
#include "collectors/cupti/inject/cupti_api.h"
#include "collectors/cupti/inject/link.h"
#include "collectors/cupti/inject/ring_writer.h"
#include "collectors/cupti/inject/translator.h"

namespace tacho::inject {

// What CUPTI's two buffer callbacks do. They come on CUPTI's thread, on ours, and on the program's.
// The ring's lock is held only to copy records: never over a call into CUPTI.
class Receiver {
 public:
  // Other threads watch the callbacks through these.
  struct Signs {
    // Callbacks under way, and finished.
    std::atomic<uint32_t> running = 0;
    std::atomic<uint64_t> finished = 0;
    std::atomic<int64_t> last_time = 0;
    std::atomic<bool> foreign_buffer = false;
    // CPU time that they took on threads other than ours.
    std::atomic<int64_t> borrowed_cpu = 0;
  };

  Receiver(const CuptiApi& cupti, const ActivitySelection& selection, RingWriter& ring, Link& link);

  std::span<uint8_t> OnBufferRequested();
  void OnBufferCompleted(uint8_t* buffer, size_t valid_bytes);

  // Calls `use(ring, translator)` under the lock, and publishes what it wrote.
  template <typename Use>
  void WithRing(Use use) {
    bool wake = false;
    {
      const std::lock_guard lock(mutex_);
      use(ring_, translator_);
      wake = ring_.Publish();
    }
    if (wake) link_.Notify();
  }

  RecordCounts counts();
  [[nodiscard]] const Signs& signs() const { return signs_; }
  BufferPool& pool() { return pool_; }

  void set_own_thread(pid_t thread) { own_thread_ = thread; }
  void set_clock_shift(int64_t shift) { clock_shift_ = shift; }
  void set_forced(bool forced) { forced_ = forced; }
  // CUPTI is still handed buffers, but they are no longer read.
  void Stop() { stopped_ = true; }

 private:
  void Read(uint8_t* buffer, size_t valid_bytes, int64_t lent_at);
  void NoteCallbackEnd();

  const CuptiApi& cupti_;
  Link& link_;
  const pid_t process_;
  BufferPool pool_;
  Signs signs_;
  std::atomic<pid_t> own_thread_ = 0;
  std::atomic<int64_t> clock_shift_ = 0;
  std::atomic<bool> forced_ = false;
  std::atomic<bool> stopped_ = false;
  std::atomic<uint64_t> deliveries_ = 0;

  Mutex mutex_;
  RingWriter& ring_;
  Translator translator_;
};

}  // namespace tacho::inject
