#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "collectors/cupti/inject/activity_selection.h"
#include "collectors/cupti/inject/cupti_api.h"
#include "collectors/cupti/inject/open_ranges.h"
#include "collectors/cupti/inject/ring_writer.h"

namespace tacho::inject {

// What is known of the buffer that records came in.
struct Delivery {
  // Counts buffers, from 1.
  uint64_t number = 0;
  int64_t lent_at = 0;
  int64_t returned_at = 0;
  // Added to CUPTI's times to put them on the wall clock.
  int64_t clock_shift = 0;
  // By a forced flush, so that a record with no end is unfinished rather than untimed.
  bool forced = false;
};

struct RecordCounts {
  uint64_t timed = 0;
  uint64_t untimed = 0;
  // Reports of a device that was already known.
  uint64_t repeated_devices = 0;
};

// Turns CUPTI's records into the ring's. It makes no call into CUPTI. One thread at a time.
class Translator {
 public:
  Translator(RingWriter& ring, const ActivitySelection& selection)
      : ring_(ring), selection_(selection), ranges_(ring) {}

  void Add(const CUpti_Activity& record, const Delivery& delivery);

  // Writes the inventory if it has changed, or if `again`, as soon as there is room.
  void WriteInventory(bool again);
  void ClearRanges() { ranges_.Clear(); }

  [[nodiscard]] const RecordCounts& counts() const { return counts_; }

 private:
  struct SeenName {
    uint64_t delivery = 0;
    HashedText text;
  };
  struct Context {
    uint32_t id = ring::kNone;
    uint32_t device = ring::kNone;
  };

  void AddKernel(const KernelRecord& kernel, const Delivery& delivery);
  void AddSync(const SyncRecord& sync, const Delivery& delivery);
  void AddCall(const CallRecord& call, const Delivery& delivery);
  void AddDevice(const DeviceRecord& device);
  template <typename Record>
  void AddWork(const Record& work, ring::Definition definition, HashedText name,
               const Delivery& delivery);
  template <typename Record>
  void AddTimed(const Record& record, const ring::Definition& definition, HashedText name,
                const Delivery& delivery);

  RingWriter& ring_;
  const ActivitySelection& selection_;
  OpenRanges ranges_;
  RecordCounts counts_;
  std::array<SeenName, 1024> names_;
  std::array<Context, 256> contexts_;
  std::array<ring::Device, ring::kMaxDevices> devices_;
  size_t device_count_ = 0;
  bool inventory_due_ = false;
};

}  // namespace tacho::inject
