#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "collectors/cupti/inject/system.h"
#include "collectors/cupti/ring.h"

namespace tacho::inject {

// Text that is told from other text by its hash alone.
struct HashedText {
  static HashedText Of(std::string_view text);

  std::string_view text;
  uint64_t hash = 0;
};

// The program's end of the ring. It never waits: what does not fit is counted and dropped. One
// thread at a time. The ring lasts as long as the process, and a forked child does not get it.
class RingWriter {
 public:
  // `capacity` is brought to a power of two within the ring's limits.
  bool Open(uint64_t capacity);

  [[nodiscard]] Descriptor& memory() { return memory_; }
  [[nodiscard]] ring::Header& header() const { return *header_; }

  // `type` is kEvent or kInFlight. It sets the name's slot and the event's number itself.
  void AddEvent(ring::Type type, const ring::Definition& definition, HashedText name,
                ring::Event event);
  // Kept until there is room for it.
  void AddLoss(const ring::Loss& loss);

  // False if there is no room.
  bool AddTick(const ring::Tick& tick);
  bool AddUsage(const ring::Usage& usage);
  bool AddInventory(std::span<const ring::Device> devices);

  // Shows the daemon what was added. True when enough has gathered that it should be woken.
  bool Publish();

 private:
  // The daemon's tables, as this epoch has filled them.
  struct SentName {
    uint64_t epoch = 0;
    uint64_t hash = 0;
  };
  struct SentDefinition {
    uint64_t epoch = 0;
    uint64_t name_hash = 0;
    ring::Definition definition;
  };

  template <typename Body>
  bool Write(ring::Type type, uint32_t slot, const Body& body,
             std::span<const std::byte> rest = {});
  void CopyIn(uint64_t position, const void* from, size_t bytes);
  bool KeepEpochShort();
  // Both give the slot, or kNone if there is no room.
  uint32_t SendName(HashedText name);
  uint32_t SendDefinition(const ring::Definition& definition, HashedText name);
  void WriteLosses();

  Descriptor memory_;
  ring::Header* header_ = nullptr;
  char* data_ = nullptr;
  uint64_t capacity_ = 0;
  uint64_t position_ = 0;
  uint64_t announced_ = 0;
  uint64_t epoch_ = 0;
  uint64_t epoch_end_ = 0;
  uint64_t produced_ = 0;
  uint64_t accounted_ = 0;
  // Waiting if `end` is not 0.
  std::array<ring::Loss, ring::kLossCauses> losses_;
  std::array<SentName, ring::kNameSlots> names_;
  std::array<SentDefinition, ring::kDefinitionSlots> definitions_;
};

}  // namespace tacho::inject
