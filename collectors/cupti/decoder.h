#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "collectors/cupti/names.h"
#include "collectors/cupti/ring.h"
#include "tacho/v1/source.pb.h"
#include "trace/model/batch.h"

namespace tacho::cupti {

struct Decoded {
  Batch batch;
  v1::SourceUpdate update;
};

// Reads one ring's records, in order, and trusts none of them. One thread at a time.
class Decoder {
 public:
  // Reading starts at `position`, where an epoch must start. What lies before `stored` is read only
  // for its definitions.
  Decoder(int64_t pid, uint64_t position, uint64_t stored);

  // `bytes` is a private copy of the ring from position(). Fills `out`, which must be new, from
  // whole records until they run out or it is large. After DATA_LOSS, `out` holds what came before
  // the damage.
  absl::Status Decode(absl::string_view bytes, Decoded& out);

  [[nodiscard]] uint64_t position() const { return position_; }
  // Nothing before this will be needed again once position() is durable.
  [[nodiscard]] uint64_t epoch_start() const { return epoch_start_; }
  // Events since the process began, written or counted as lost.
  [[nodiscard]] uint64_t accounted() const { return accounted_.value_or(0); }
  [[nodiscard]] const std::optional<ring::Tick>& last_tick() const { return last_tick_; }

 private:
  struct Defined {
    ring::Definition definition;
    std::shared_ptr<const ReadableName> name;
    // `pattern` belongs to the batch of that number.
    uint64_t batch = 0;
    Event pattern;
  };

  // Each returns what is wrong with the record, or null.
  const char* ReadRecord(const ring::Prefix& prefix, absl::string_view body, Decoded& out);
  const char* ReadEpoch(absl::string_view body);
  const char* ReadName(uint16_t slot, absl::string_view body);
  const char* ReadDefinition(uint16_t slot, absl::string_view body);
  const char* ReadEvent(const ring::Prefix& prefix, absl::string_view body, Batch& batch);
  const char* ReadLoss(absl::string_view body, v1::SourceUpdate& update);
  const char* ReadTick(absl::string_view body, v1::SourceUpdate& update);
  const char* ReadUsage(absl::string_view body, Batch& batch);
  [[nodiscard]] bool is_stored() const { return position_ < stored_; }

  const std::string process_;
  const uint64_t stored_;
  uint64_t position_;
  uint64_t epoch_start_;
  std::optional<uint64_t> accounted_;
  std::optional<ring::Tick> last_tick_;
  uint64_t batch_number_ = 0;
  bool output_full_ = false;
  size_t epoch_name_bytes_ = 0;
  NameCache name_cache_;
  absl::flat_hash_map<uint16_t, std::shared_ptr<const ReadableName>> names_;
  // By slot, an index into `definitions_`, or -1.
  std::vector<int16_t> slots_;
  std::vector<Defined> definitions_;
};

}  // namespace tacho::cupti
