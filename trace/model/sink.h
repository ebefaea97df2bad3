// Where collectors put what they record. The store implements it.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "tacho/v1/source.pb.h"
#include "trace/model/batch.h"

namespace tacho {

// The one writer of a live source. One thread may Append while another calls Sync. Destroying it
// with no Close marks the source as ended abruptly, as does the daemon's death.
// Calls give ABORTED once another writer has resumed the source, NOT_FOUND once its job is deleted,
// and RESOURCE_EXHAUSTED while the disk is full.
class SourceWriter {
 public:
  virtual ~SourceWriter() = default;

  [[nodiscard]] virtual const std::string& id() const = 0;
  [[nodiscard]] virtual const std::string& job() const = 0;

  // The number of the last batch appended, durable or not; 0 if there is none. It is durable when
  // the writer is new.
  [[nodiscard]] virtual uint64_t last_number() const = 0;

  // Takes the batch, its update and its number together or not at all. `number` must exceed
  // last_number() but may skip, so a collector can use its own read position. Blocks while too much
  // is waiting for the disk. Both arguments must be valid (FromWire, ValidateUpdate).
  virtual absl::Status Append(uint64_t number, const Batch& batch,
                              const v1::SourceUpdate& update) = 0;

  // Waits until all that was appended before the call is durable and readable, and returns the
  // number of the last such batch. Writers that wait together share one sync.
  virtual absl::StatusOr<uint64_t> Sync() = 0;

  // Syncs, and durably marks the source complete.
  virtual absl::Status Close() = 0;
};

// Safe on any thread. Outlives its writers.
class Sink {
 public:
  virtual ~Sink() = default;

  // Durably adds a live source, which must be valid. Picks an id if it has none; ALREADY_EXISTS if
  // its id is taken. Whoever knows `secret` can resume it.
  virtual absl::StatusOr<std::unique_ptr<SourceWriter>> Open(v1::Source source,
                                                             absl::string_view secret) = 0;

  // Takes a source over, from its present writer if there is one, and makes it live again.
  // NOT_FOUND for an unknown id or a wrong secret; FAILED_PRECONDITION if it is complete.
  virtual absl::StatusOr<std::unique_ptr<SourceWriter>> Resume(absl::string_view id,
                                                               absl::string_view secret) = 0;

  // Keeps the source's events that touch `interval` (stored times) past retention. Such automatic
  // pins share a quarter of the store, and the oldest goes first.
  virtual absl::Status PinAutomatically(absl::string_view id, Interval interval,
                                        absl::string_view reason) = 0;
};

}  // namespace tacho
