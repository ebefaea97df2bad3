#include "collectors/cupti/decoder.h"

#include <algorithm>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "collectors/cupti/describe.h"

namespace tacho::cupti {
namespace {

constexpr size_t kFullBatchBytes = 8 << 20;
constexpr int kFullUpdateRecords = 500;
constexpr size_t kMaxEpochNameBytes = 64 << 20;
constexpr const char* kTooShort = "a record is too short for its type";
constexpr const char* kBadTime = "a time is out of range";

// Takes a struct off the front of `bytes`.
template <typename Body>
bool Take(absl::string_view& bytes, Body& body) {
  if (bytes.size() < sizeof body) return false;
  memcpy(&body, bytes.data(), sizeof body);
  bytes.remove_prefix(sizeof body);
  return true;
}

bool IsTime(int64_t ns) { return ns >= 0 && ns <= kTimeLimitNs; }

const char* ReadInventory(absl::string_view body, v1::SourceUpdate& update) {
  ring::Inventory header;
  if (!Take(body, header)) return kTooShort;
  if (header.devices > ring::kMaxDevices) return "there are too many devices";
  v1::Inventory inventory;
  for (uint64_t i = 0; i < header.devices; ++i) {
    ring::Device device;
    if (!Take(body, device)) return kTooShort;
    if (std::ranges::count(inventory.devices(), device.id, &v1::DeviceInfo::local_id) > 0) {
      return "two devices have one number";
    }
    *inventory.add_devices() = DescribeDevice(device);
  }
  *update.mutable_inventory() = std::move(inventory);
  return nullptr;
}

}  // namespace

// In a container, the bare pid may also be the number of a device.
Decoder::Decoder(int64_t pid, uint64_t position, uint64_t stored)
    : process_(absl::StrCat(pid < ring::kMaxDevices ? "pid " : "", pid)),
      stored_(stored),
      position_(position),
      epoch_start_(position) {}

absl::Status Decoder::Decode(absl::string_view bytes, Decoded& out) {
  ++batch_number_;
  output_full_ = false;
  out.batch.mutable_events().reserve(bytes.size() / (sizeof(ring::Prefix) + sizeof(ring::Event)));
  for (ring::Prefix prefix; !output_full_ && Take(bytes, prefix);) {
    const char* damage = "a record has an impossible length";
    if (prefix.bytes >= sizeof prefix && prefix.bytes <= ring::kMaxRecordBytes &&
        prefix.bytes % 8 == 0) {
      const size_t body_bytes = prefix.bytes - sizeof prefix;
      if (body_bytes > bytes.size()) break;
      damage = ReadRecord(prefix, {bytes.data(), body_bytes}, out);
      bytes.remove_prefix(body_bytes);
    }
    if (damage != nullptr) {
      return absl::DataLossError(absl::StrCat("byte ", position_, " of its ring: ", damage));
    }
    position_ += prefix.bytes;
  }
  return absl::OkStatus();
}

const char* Decoder::ReadRecord(const ring::Prefix& prefix, absl::string_view body, Decoded& out) {
  if (prefix.type == ring::Type::kEpoch) return ReadEpoch(body);
  if (!accounted_) return "it does not start with an epoch";
  switch (prefix.type) {
    case ring::Type::kEvent:
    case ring::Type::kInFlight:
      return ReadEvent(prefix, body, out.batch);
    case ring::Type::kName:
      return ReadName(prefix.slot, body);
    case ring::Type::kDefinition:
      return ReadDefinition(prefix.slot, body);
    case ring::Type::kLoss:
      return ReadLoss(body, out.update);
    case ring::Type::kTick:
      return ReadTick(body, out.update);
    case ring::Type::kUsage:
      return ReadUsage(body, out.batch);
    case ring::Type::kInventory:
      return ReadInventory(body, out.update);
    default:
      return nullptr;
  }
}

const char* Decoder::ReadEpoch(absl::string_view body) {
  ring::Epoch epoch;
  if (!Take(body, epoch)) return kTooShort;
  if (accounted_ && *accounted_ != epoch.accounted) return "events are missing or repeated";
  accounted_ = epoch.accounted;
  epoch_start_ = position_;
  epoch_name_bytes_ = 0;
  names_.clear();
  definitions_.clear();
  slots_.assign(ring::kDefinitionSlots, -1);
  return nullptr;
}

const char* Decoder::ReadName(uint16_t slot, absl::string_view body) {
  ring::Name name;
  if (!Take(body, name) || name.length > body.size()) return kTooShort;
  if (slot >= ring::kNameSlots) return "a name's slot is out of range";
  const auto& readable = names_[slot] = name_cache_.Get(body.substr(0, name.length), name.cut != 0);
  epoch_name_bytes_ += readable->text.size();
  return epoch_name_bytes_ > kMaxEpochNameBytes ? "an epoch has too much text" : nullptr;
}

const char* Decoder::ReadDefinition(uint16_t slot, absl::string_view body) {
  ring::Definition definition;
  if (!Take(body, definition)) return kTooShort;
  if (slot >= slots_.size()) return "a definition's slot is out of range";
  if (definition.activity > ring::Activity::kMark) return "an activity is unknown";
  const auto name = names_.find(definition.name_slot);
  if (name == names_.end()) return "a definition's name was not sent";
  if (slots_[slot] < 0) {
    slots_[slot] = static_cast<int16_t>(definitions_.size());
    definitions_.emplace_back();
  }
  definitions_[slots_[slot]] = {.definition = definition, .name = name->second};
  return nullptr;
}

const char* Decoder::ReadEvent(const ring::Prefix& prefix, absl::string_view body, Batch& batch) {
  ring::Event read;
  if (!Take(body, read)) return kTooShort;
  if (prefix.slot >= slots_.size() || slots_[prefix.slot] < 0) return "an event is not defined";
  if (read.number != static_cast<uint32_t>(*accounted_)) return "events are missing or repeated";
  if (!IsTime(read.start) || !IsTime(read.end)) return kBadTime;
  ++*accounted_;
  if (is_stored()) return nullptr;

  Defined& defined = definitions_[slots_[prefix.slot]];
  const bool in_flight = prefix.type == ring::Type::kInFlight;
  if (in_flight || defined.batch != batch_number_) {
    defined.pattern = DescribeEvent(defined.definition, *defined.name, in_flight, process_, batch);
    defined.batch = in_flight ? 0 : batch_number_;
    output_full_ = batch.bytes() > kFullBatchBytes;
  }
  Event& event = batch.mutable_events().emplace_back(defined.pattern);
  event.id = read.correlation;
  event.start = TimeAt(in_flight ? read.end : read.start);
  // An NVTX range over which the wall clock stepped back has no length.
  if (event.is_slice()) event.duration = Nanos(std::max<int64_t>(read.end - read.start, 0));
  return nullptr;
}

const char* Decoder::ReadLoss(absl::string_view body, v1::SourceUpdate& update) {
  ring::Loss loss;
  if (!Take(body, loss)) return kTooShort;
  if (!IsTime(loss.start) || !IsTime(loss.end)) return kBadTime;
  *accounted_ += loss.count;
  if (is_stored()) return nullptr;
  *update.add_losses() = DescribeLoss(loss);
  output_full_ = update.losses_size() >= kFullUpdateRecords;
  return nullptr;
}

const char* Decoder::ReadTick(absl::string_view body, v1::SourceUpdate& update) {
  ring::Tick tick;
  if (!Take(body, tick)) return kTooShort;
  if (!IsTime(tick.start) || !IsTime(tick.end) || tick.end < tick.start ||
      !IsTime(tick.monotonic) || !IsTime(tick.complete_until)) {
    return kBadTime;
  }
  if (tick.level > ring::Level::kFull) return "a level is unknown";
  last_tick_ = tick;
  if (is_stored()) return nullptr;
  *update.add_coverage() = DescribeCoverage(tick);
  v1::ClockPair& pair = *update.add_clock_pairs();
  pair.set_wall_ns(tick.end);
  pair.set_monotonic_ns(tick.monotonic);
  if (tick.complete_until != 0) update.set_complete_until_ns(tick.complete_until);
  output_full_ = update.coverage_size() >= kFullUpdateRecords;
  return nullptr;
}

const char* Decoder::ReadUsage(absl::string_view body, Batch& batch) {
  ring::Usage usage;
  if (!Take(body, usage)) return kTooShort;
  if (!IsTime(usage.start) || !IsTime(usage.end)) return kBadTime;
  if (!is_stored()) AddUsageEvent(usage, process_, batch);
  return nullptr;
}

}  // namespace tacho::cupti
