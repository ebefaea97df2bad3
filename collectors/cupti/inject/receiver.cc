#include "collectors/cupti/inject/receiver.h"

#include <unistd.h>

#include <array>

namespace tacho::inject {

Receiver::Receiver(const CuptiApi& cupti, const ActivitySelection& selection, RingWriter& ring,
                   Link& link)
    : cupti_(cupti), link_(link), process_(getpid()), ring_(ring), translator_(ring, selection) {}

std::span<uint8_t> Receiver::OnBufferRequested() {
  const ErrnoKeeper errno_keeper;
  ++signs_.running;
  const std::span<uint8_t> buffer = pool_.Lend(WallNow());
  NoteCallbackEnd();
  return buffer;
}

void Receiver::OnBufferCompleted(uint8_t* buffer, size_t valid_bytes) {
  // A forked child has no ring, and its copy of the lock may be held for good.
  if (buffer == nullptr || getpid() != process_) return;
  const ErrnoKeeper errno_keeper;
  ++signs_.running;
  if (const std::optional<int64_t> lent_at = pool_.LentAt(buffer)) {
    const int64_t cpu_before = ReadClock(CLOCK_THREAD_CPUTIME_ID);
    if (!stopped_) Read(buffer, valid_bytes, *lent_at);
    pool_.TakeBack(buffer);
    if (gettid() != own_thread_) {
      signs_.borrowed_cpu += ReadClock(CLOCK_THREAD_CPUTIME_ID) - cpu_before;
    }
  } else {
    signs_.foreign_buffer = true;
  }
  NoteCallbackEnd();
}

void Receiver::NoteCallbackEnd() {
  signs_.last_time = WallNow();
  ++signs_.finished;
  --signs_.running;
}

void Receiver::Read(uint8_t* buffer, size_t valid_bytes, int64_t lent_at) {
  const Delivery delivery = {.number = ++deliveries_,
                             .lent_at = lent_at,
                             .returned_at = WallNow(),
                             .clock_shift = clock_shift_,
                             .forced = forced_};
  CUpti_Activity* record = nullptr;
  CUptiResult result = valid_bytes > 0 ? CUPTI_SUCCESS : CUPTI_ERROR_MAX_LIMIT_REACHED;
  while (result == CUPTI_SUCCESS) {
    std::array<const CUpti_Activity*, 256> records;
    size_t count = 0;
    while (count < records.size()) {
      result = cupti_.get_next_record(buffer, valid_bytes, &record);
      if (result != CUPTI_SUCCESS) break;
      records[count++] = record;
    }
    WithRing([&](RingWriter&, Translator& translator) {
      for (size_t i = 0; i < count; ++i) translator.Add(*records[i], delivery);
    });
  }

  size_t dropped = 0;
  cupti_.get_dropped(nullptr, 0, &dropped);
  WithRing([&](RingWriter& ring, Translator& translator) {
    const auto lose = [&](ring::LossCause cause, uint64_t count) {
      ring.AddLoss({.start = lent_at, .end = delivery.returned_at, .count = count, .cause = cause});
    };
    if (dropped > 0) lose(ring::LossCause::kCuptiDropped, dropped);
    if (result != CUPTI_ERROR_MAX_LIMIT_REACHED) lose(ring::LossCause::kUnreadable, 0);
    translator.WriteInventory(/*again=*/false);
  });
}

RecordCounts Receiver::counts() {
  const std::lock_guard lock(mutex_);
  return translator_.counts();
}

}  // namespace tacho::inject
