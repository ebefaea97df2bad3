#include "collectors/cupti/inject/translator.h"

#include <algorithm>
#include <cstdio>
#include <cstring>

namespace tacho::inject {
namespace {

template <typename Record>
const Record& As(const CUpti_Activity& record) {
  return *reinterpret_cast<const Record*>(&record);
}

template <typename Record>
ring::Definition DefineCopy(const Record& copy) {
  return {.activity = ring::Activity::kCopy,
          .variant = copy.copyKind,
          .from_memory = copy.srcKind,
          .to_memory = copy.dstKind,
          .node = copy.graphNodeId,
          .bytes = copy.bytes};
}

std::array<uint32_t, 3> Sizes(int32_t x, int32_t y, int32_t z) {
  return {static_cast<uint32_t>(x), static_cast<uint32_t>(y), static_cast<uint32_t>(z)};
}

}  // namespace

template <typename Record>
void Translator::AddTimed(const Record& record, const ring::Definition& definition, HashedText name,
                          const Delivery& delivery) {
  const auto start = static_cast<int64_t>(record.start);
  const auto end = static_cast<int64_t>(record.end);
  ring::Event event = {.start = start > 0 ? start + delivery.clock_shift : 0,
                       .correlation = record.correlationId};
  if (start > 0 && end >= start) {
    ++counts_.timed;
    event.end = end + delivery.clock_shift;
    ring_.AddEvent(ring::Type::kEvent, definition, name, event);
  } else if (delivery.forced) {
    event.end = delivery.returned_at;
    ring_.AddEvent(ring::Type::kInFlight, definition, name, event);
  } else {
    ++counts_.untimed;
    ring_.AddLoss({.start = delivery.lent_at,
                   .end = delivery.returned_at,
                   .count = 1,
                   .cause = ring::LossCause::kUntimed});
  }
}

template <typename Record>
void Translator::AddWork(const Record& work, ring::Definition definition, HashedText name,
                         const Delivery& delivery) {
  definition.device = work.deviceId;
  definition.lane = work.streamId;
  definition.graph = work.graphId;
  contexts_[work.contextId % contexts_.size()] = {.id = work.contextId, .device = work.deviceId};
  AddTimed(work, definition, name, delivery);
}

void Translator::Add(const CUpti_Activity& record, const Delivery& delivery) {
  switch (record.kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
      return AddKernel(As<KernelRecord>(record), delivery);
    case CUPTI_ACTIVITY_KIND_MEMCPY:
      return AddWork(As<CopyRecord>(record), DefineCopy(As<CopyRecord>(record)), {}, delivery);
    case CUPTI_ACTIVITY_KIND_MEMCPY2: {
      const auto& copy = As<PeerCopyRecord>(record);
      ring::Definition definition = DefineCopy(copy);
      definition.from_device = copy.srcDeviceId;
      definition.to_device = copy.dstDeviceId;
      return AddWork(copy, definition, {}, delivery);
    }
    case CUPTI_ACTIVITY_KIND_MEMSET: {
      const auto& fill = As<FillRecord>(record);
      const ring::Definition definition = {.activity = ring::Activity::kFill,
                                           .to_memory = static_cast<uint8_t>(fill.memoryKind),
                                           .node = fill.graphNodeId,
                                           .bytes = fill.bytes};
      return AddWork(fill, definition, {}, delivery);
    }
    case CUPTI_ACTIVITY_KIND_GRAPH_TRACE:
      return AddWork(As<GraphRecord>(record), {.activity = ring::Activity::kGraph}, {}, delivery);
    case CUPTI_ACTIVITY_KIND_SYNCHRONIZATION:
      return AddSync(As<SyncRecord>(record), delivery);
    case CUPTI_ACTIVITY_KIND_RUNTIME:
    case CUPTI_ACTIVITY_KIND_DRIVER:
      return AddCall(As<CallRecord>(record), delivery);
    case CUPTI_ACTIVITY_KIND_MARKER: {
      const auto& marker = As<MarkerRecord>(record);
      return ranges_.Add(marker, static_cast<int64_t>(marker.timestamp) + delivery.clock_shift);
    }
    case CUPTI_ACTIVITY_KIND_DEVICE:
      return AddDevice(As<DeviceRecord>(record));
    default:
      return;
  }
}

void Translator::AddKernel(const KernelRecord& kernel, const Delivery& delivery) {
  // Only within one buffer is an address sure to keep its meaning.
  const char* name = kernel.name == nullptr ? "" : kernel.name;
  SeenName& seen = names_[reinterpret_cast<uintptr_t>(name) / 16 % names_.size()];
  if (seen.delivery != delivery.number || seen.text.text.data() != name) {
    seen = {.delivery = delivery.number, .text = HashedText::Of(name)};
  }
  const ring::Definition definition = {
      .activity = ring::Activity::kKernel,
      .registers = kernel.registersPerThread,
      .grid = Sizes(kernel.gridX, kernel.gridY, kernel.gridZ),
      .block = Sizes(kernel.blockX, kernel.blockY, kernel.blockZ),
      .shared_bytes = static_cast<uint32_t>(kernel.staticSharedMemory) +
                      static_cast<uint32_t>(kernel.dynamicSharedMemory),
      .local_bytes = kernel.localMemoryPerThread,
      .node = kernel.graphNodeId};
  AddWork(kernel, definition, seen.text, delivery);
}

void Translator::AddSync(const SyncRecord& sync, const Delivery& delivery) {
  static_assert(static_cast<uint32_t>(CUPTI_SYNCHRONIZATION_INVALID_VALUE) == ring::kNone);
  const Context& context = contexts_[sync.contextId % contexts_.size()];
  const ring::Definition definition = {
      .activity = ring::Activity::kSync,
      .variant = static_cast<uint8_t>(sync.type),
      .device = context.id == sync.contextId ? context.device : ring::kNone,
      .lane = sync.streamId};
  AddTimed(sync, definition, {}, delivery);
}

void Translator::AddCall(const CallRecord& call, const Delivery& delivery) {
  const TracedCall* traced = selection_.FindCall(call);
  if (traced == nullptr) return;
  AddTimed(call, {.activity = traced->activity, .lane = call.threadId, .result = call.returnValue},
           traced->name, delivery);
}

void Translator::AddDevice(const DeviceRecord& device) {
  if (device.isCudaVisible == 0) return;
  const std::span known(devices_.data(), device_count_);
  if (std::ranges::any_of(known, [&](const ring::Device& d) { return d.id == device.id; })) {
    ++counts_.repeated_devices;
    return;
  }
  if (device_count_ == devices_.size()) return;
  ring::Device& ours = devices_[device_count_++];
  ours = {.memory_bytes = device.globalMemorySize,
          .memory_kb_per_s = device.globalMemoryBandwidth,
          .id = device.id,
          .major = device.computeCapabilityMajor,
          .minor = device.computeCapabilityMinor,
          .multiprocessors = device.numMultiprocessors,
          .clock_khz = device.coreClockRate,
          .l2_bytes = device.l2CacheSize,
          .warp_size = device.numThreadsPerWarp,
          .max_threads_per_block = device.maxThreadsPerBlock,
          .max_warps_per_multiprocessor = device.maxWarpsPerMultiprocessor,
          .max_blocks_per_multiprocessor = device.maxBlocksPerMultiprocessor,
          .registers_per_multiprocessor = device.maxRegistersPerMultiprocessor,
          .shared_bytes_per_multiprocessor = device.maxSharedMemoryPerMultiprocessor};
  memcpy(ours.uuid.data(), device.uuid.bytes, ours.uuid.size());
  if (device.isMigEnabled != 0)
    memcpy(ours.mig_uuid.data(), device.migUuid.bytes, ours.uuid.size());
  if (device.name != nullptr) snprintf(ours.name.data(), ours.name.size(), "%s", device.name);
  inventory_due_ = true;
}

void Translator::WriteInventory(bool again) {
  if (!inventory_due_ && !(again && device_count_ > 0)) return;
  inventory_due_ = !ring_.AddInventory({devices_.data(), device_count_});
}

}  // namespace tacho::inject
