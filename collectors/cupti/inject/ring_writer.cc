#include "collectors/cupti/inject/ring_writer.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <new>
#include <utility>

namespace tacho::inject {
namespace {

// The daemon holds up to one epoch back, and each epoch repeats its strings.
constexpr uint64_t kEpochsPerRing = 8;
constexpr uint64_t kWakesPerRing = 8;

uint64_t HashBytes(const void* data, size_t bytes, uint64_t hash) {
  const auto mix = [&hash](uint64_t word) {
    const auto product = static_cast<__uint128_t>(hash ^ word) * 0x9e3779b97f4a7c15;
    hash = static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
  };
  const auto* at = static_cast<const char*>(data);
  uint64_t word = 0;
  for (; bytes >= sizeof word; at += sizeof word, bytes -= sizeof word) {
    memcpy(&word, at, sizeof word);
    mix(word);
  }
  word = 0;
  if (bytes > 0) memcpy(&word, at, bytes);
  mix(word);
  return hash;
}

// The slot that holds what `matches`, and true; else a slot for it, which may be another's.
template <typename Table, typename Matches>
std::pair<uint32_t, bool> FindSlot(const Table& table, uint64_t hash, uint64_t epoch,
                                   Matches matches) {
  constexpr uint64_t kProbes = 8;
  for (uint64_t probe = 0; probe < kProbes; ++probe) {
    const uint32_t slot = (hash + probe) % table.size();
    if (table[slot].epoch != epoch) return {slot, false};
    if (matches(table[slot])) return {slot, true};
  }
  return {hash % table.size(), false};
}

}  // namespace

HashedText HashedText::Of(std::string_view text) {
  return {.text = text, .hash = HashBytes(text.data(), text.size(), ~text.size())};
}

bool RingWriter::Open(uint64_t capacity) {
  capacity_ = std::bit_floor(std::clamp(capacity, ring::kMinCapacity, ring::kMaxCapacity));
  // Going past `ulimit -f` would kill the program with SIGXFSZ.
  rlimit file_size = {};
  getrlimit(RLIMIT_FSIZE, &file_size);
  while (capacity_ > 0 && ring::kDataOffset + capacity_ > file_size.rlim_cur) capacity_ /= 2;
  if (capacity_ < ring::kMinCapacity) return false;

  if (!memory_.Adopt(memfd_create("tacho-ring", MFD_CLOEXEC | MFD_ALLOW_SEALING))) return false;
  const int fd = memory_.get();
  const uint64_t bytes = ring::kDataOffset + capacity_;
  void* mapping = MAP_FAILED;
  if (ftruncate(fd, static_cast<off_t>(bytes)) == 0 &&
      fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0) {
    mapping = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  }
  if (mapping == MAP_FAILED) {
    memory_.Close();
    return false;
  }
  madvise(mapping, bytes, MADV_DONTFORK);
  header_ = new (mapping) ring::Header;
  data_ = static_cast<char*>(mapping) + ring::kDataOffset;
  return KeepEpochShort();
}

inline void RingWriter::CopyIn(uint64_t position, const void* from, size_t bytes) {
  const uint64_t offset = position & (capacity_ - 1);
  const uint64_t to_end = capacity_ - offset;
  if (bytes <= to_end) {
    memcpy(data_ + offset, from, bytes);
    return;
  }
  memcpy(data_ + offset, from, to_end);
  memcpy(data_, static_cast<const char*>(from) + to_end, bytes - to_end);
}

template <typename Body>
bool RingWriter::Write(ring::Type type, uint32_t slot, const Body& body,
                       std::span<const std::byte> rest) {
  constexpr size_t kFixed = sizeof(ring::Prefix) + sizeof(Body);
  const uint64_t bytes = (kFixed + rest.size() + 7) / 8 * 8;
  // Whatever the daemon writes to `tail`, every copy stays inside the mapping.
  if (position_ - header_->tail.load(std::memory_order_acquire) > capacity_ - bytes) return false;
  const ring::Prefix prefix = {
      .type = type, .slot = static_cast<uint16_t>(slot), .bytes = static_cast<uint32_t>(bytes)};
  CopyIn(position_, &prefix, sizeof prefix);
  CopyIn(position_ + sizeof prefix, &body, sizeof body);
  if (!rest.empty()) CopyIn(position_ + kFixed, rest.data(), rest.size());
  position_ += bytes;
  return true;
}

bool RingWriter::KeepEpochShort() {
  if (position_ < epoch_end_) return true;
  if (!Write(ring::Type::kEpoch, 0, ring::Epoch{.accounted = accounted_})) return false;
  ++epoch_;
  epoch_end_ = position_ + capacity_ / kEpochsPerRing;
  return true;
}

uint32_t RingWriter::SendName(HashedText name) {
  const auto [slot, found] = FindSlot(names_, name.hash, epoch_,
                                      [&](const SentName& sent) { return sent.hash == name.hash; });
  if (found) return slot;
  const auto length =
      std::min<uint64_t>({name.text.size(), ring::kMaxNameBytes, capacity_ / kEpochsPerRing});
  const ring::Name body = {.length = static_cast<uint32_t>(length),
                           .cut = length < name.text.size()};
  const auto text = std::as_bytes(std::span(name.text).first(length));
  if (!Write(ring::Type::kName, slot, body, text)) return ring::kNone;
  names_[slot] = {.epoch = epoch_, .hash = name.hash};
  return slot;
}

uint32_t RingWriter::SendDefinition(const ring::Definition& definition, HashedText name) {
  const uint64_t hash = HashBytes(&definition, sizeof definition, name.hash);
  const auto [slot, found] = FindSlot(definitions_, hash, epoch_, [&](const SentDefinition& sent) {
    return sent.name_hash == name.hash &&
           memcmp(&sent.definition, &definition, sizeof definition) == 0;
  });
  if (found) return slot;
  const uint32_t name_slot = SendName(name);
  ring::Definition named = definition;
  named.name_slot = static_cast<uint16_t>(name_slot);
  if (name_slot == ring::kNone || !Write(ring::Type::kDefinition, slot, named)) return ring::kNone;
  definitions_[slot] = {.epoch = epoch_, .name_hash = name.hash, .definition = definition};
  return slot;
}

void RingWriter::AddEvent(ring::Type type, const ring::Definition& definition, HashedText name,
                          ring::Event event) {
  const uint32_t slot = KeepEpochShort() ? SendDefinition(definition, name) : ring::kNone;
  event.number = static_cast<uint32_t>(accounted_);
  if (slot != ring::kNone && Write(type, slot, event)) {
    ++produced_;
    ++accounted_;
    return;
  }
  AddLoss({.start = type == ring::Type::kEvent ? event.start : event.end,
           .end = event.end,
           .count = 1,
           .cause = ring::LossCause::kRingFull});
}

void RingWriter::AddLoss(const ring::Loss& loss) {
  produced_ += loss.count;
  ring::Loss& waiting = losses_[static_cast<uint32_t>(loss.cause)];
  if (waiting.end == 0) {
    waiting = loss;
    return;
  }
  waiting.start = std::min(waiting.start, loss.start);
  waiting.end = std::max(waiting.end, loss.end);
  waiting.count += loss.count;
}

void RingWriter::WriteLosses() {
  for (ring::Loss& loss : losses_) {
    if (loss.end == 0 || !KeepEpochShort() || !Write(ring::Type::kLoss, 0, loss)) continue;
    accounted_ += loss.count;
    loss = {};
  }
}

bool RingWriter::AddTick(const ring::Tick& tick) {
  // A tick says that all before it has been told.
  WriteLosses();
  return KeepEpochShort() && Write(ring::Type::kTick, 0, tick);
}

bool RingWriter::AddUsage(const ring::Usage& usage) {
  return KeepEpochShort() && Write(ring::Type::kUsage, 0, usage);
}

bool RingWriter::AddInventory(std::span<const ring::Device> devices) {
  return KeepEpochShort() && Write(ring::Type::kInventory, 0,
                                   ring::Inventory{.devices = devices.size()}, as_bytes(devices));
}

bool RingWriter::Publish() {
  WriteLosses();
  header_->produced.store(produced_, std::memory_order_relaxed);
  header_->head.store(position_, std::memory_order_release);
  if (position_ - announced_ < capacity_ / kWakesPerRing) return false;
  announced_ = position_;
  return true;
}

}  // namespace tacho::inject
