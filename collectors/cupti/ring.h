// All that libtacho_cupti.so and the daemon share. It needs no library.
//
// The program connects to record.sock (SOCK_SEQPACKET) and sends one Hello with a sealed memfd: a
// Header, and from kDataOffset a ring of records, whose size is a power of two. Later messages only
// say that there is something to read. The daemon sends nothing. Numbers are in the host's byte
// order, and times are nanoseconds on the wall clock.
//
// A position counts bytes from the first ever written. Events refer to Definitions, and those to
// Names, of the same epoch. The daemon frees only whole epochs, so a daemon that starts reading at
// `tail` is told every string again, and passes over the events that it has already stored:
//
//        tail            stored                       head
//   ......|Epoch Name Def Ev|Ev Ev Tick Epoch Name Def Ev|......
//
// Running jobs outlive upgrades. A daemon passes over records of an unknown type, and over bytes
// past the end of a struct, so both may be added. Any other change needs a new kVersion.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

namespace tacho::ring {

inline constexpr uint32_t kMagic = 0x6f686374;
inline constexpr uint32_t kVersion = 1;

inline constexpr const char* kSocketName = "record.sock";
inline constexpr const char* kDefaultRuntimeDir = "/run/tacho";

inline constexpr uint64_t kDataOffset = 4096;
inline constexpr uint64_t kMinCapacity = 64 << 10;
inline constexpr uint64_t kMaxCapacity = 64 << 20;
inline constexpr uint32_t kMaxHelloBytes = 16 << 10;
inline constexpr uint32_t kMaxNameBytes = 64 << 10;
inline constexpr uint32_t kMaxRecordBytes = kMaxNameBytes + 64;
inline constexpr uint32_t kNameSlots = 4096;
inline constexpr uint32_t kDefinitionSlots = 16384;
inline constexpr uint32_t kMaxDevices = 64;
inline constexpr uint32_t kNone = ~uint32_t{0};

enum class Level : uint8_t { kOff, kGraphs, kKernels, kFull };
inline constexpr std::array<const char*, 4> kLevelNames = {"off", "graphs", "kernels", "full"};
// Asked for in place of a level: switch off, and leave CUPTI to a profiler that is about to start.
inline constexpr auto kHandOver = static_cast<Level>(0x80);

// Why a process is at its level.
enum class Cause : uint8_t {
  kAsked,
  kUnknownLevel,
  kUntimed,
  kCpuBudget,
  kTakenOver,
  kNoCupti,
  kUnknownCupti,
  kCuptiError,
  kHandedOver,
};

// Followed by "KEY=VALUE" strings, each ending in a zero byte: kProgramKey, and those of the
// process's environment that name its job and rank.
struct Hello {
  uint32_t magic = kMagic;
  uint32_t version = kVersion;
  // Random, and the same at each reconnect.
  std::array<uint8_t, 16> id = {};
  std::array<uint8_t, 16> secret = {};
  int64_t pid = 0;
  int64_t parent_pid = 0;
  // 0 if unknown.
  uint64_t pid_namespace = 0;
  uint64_t start_ticks = 0;
};
inline constexpr const char* kProgramKey = "program";

struct Header {
  uint32_t magic = kMagic;
  uint32_t version = kVersion;

  // Written by the program.
  alignas(64) std::atomic<uint64_t> head = 0;
  // Events, written or not. It tells what was lost when there was no room left to say so.
  std::atomic<uint64_t> produced = 0;
  // Not 0 once the program has made its last flush.
  std::atomic<uint32_t> ended = 0;

  // Written by the daemon. Both positions are durable.
  alignas(64) std::atomic<uint64_t> tail = 0;
  std::atomic<uint64_t> stored = 0;
  // A futex. Raised to ask for a flush, which a Tick then answers.
  std::atomic<uint32_t> request = 0;
  // A Level to change to at the next request, kHandOver or kNone.
  std::atomic<uint32_t> wanted_level = kNone;
};

enum class Type : uint16_t {
  kUnset,
  kEpoch,
  kName,
  kDefinition,
  kEvent,
  kInFlight,
  kLoss,
  kTick,
  kUsage,
  kInventory,
};

// Starts every record. The struct that its type names follows, then padding to a multiple of 8.
struct Prefix {
  Type type = {};
  // Which Name or Definition the record sets, or which Definition an Event uses.
  uint16_t slot = 0;
  // With this prefix and the padding.
  uint32_t bytes = 0;
};

// Voids every Name and Definition.
struct Epoch {
  // Events written so far, and those that Losses have counted.
  uint64_t accounted = 0;
};

// Followed by the text.
struct Name {
  uint32_t length = 0;
  // Not 0 if the text was longer.
  uint32_t cut = 0;
};

enum class Activity : uint8_t {
  kKernel,
  kCopy,
  kFill,
  kGraph,
  kSync,
  kCall,
  kLaunch,
  kTransferCall,
  kCaptureBegin,
  kCaptureEnd,
  kRange,
  kMark,
};

// What repeats from one event to the next. Fields that do not apply stay as they are here.
struct Definition {
  Activity activity = {};
  // CUPTI's own numbers: the kind of a copy or a sync, and the kinds of memory.
  uint8_t variant = 0;
  uint8_t from_memory = 0;
  uint8_t to_memory = 0;
  uint16_t name_slot = 0;
  uint16_t registers = 0;
  uint32_t device = kNone;
  // A stream, or the thread of a call or a range.
  uint32_t lane = kNone;
  std::array<uint32_t, 3> grid = {};
  std::array<uint32_t, 3> block = {};
  uint32_t shared_bytes = 0;
  uint32_t local_bytes = 0;
  uint32_t graph = 0;
  uint32_t result = 0;
  uint32_t from_device = kNone;
  uint32_t to_device = kNone;
  uint64_t node = 0;
  uint64_t bytes = 0;
};

// As kInFlight, `end` is when it was seen unfinished, and `start` is 0 if it is unknown.
struct Event {
  int64_t start = 0;
  int64_t end = 0;
  uint32_t correlation = 0;
  // The low bits of `accounted` before this event.
  uint32_t number = 0;
};

enum class LossCause : uint32_t {
  kRingFull,
  kUntimed,
  kCuptiDropped,
  kOpenRanges,
  kUnreadable,
  kTakenOver,
};
inline constexpr uint32_t kLossCauses = 6;

struct Loss {
  int64_t start = 0;
  int64_t end = 0;
  // 0 if unknown.
  uint64_t count = 0;
  LossCause cause = {};
  uint32_t reserved = 0;
};

// The process was at `level` from `start` to `end`.
struct Tick {
  int64_t start = 0;
  int64_t end = 0;
  // The monotonic clock at `end`.
  int64_t monotonic = 0;
  int64_t complete_until = 0;
  // The last Header::request that was carried out.
  uint32_t answered = 0;
  uint32_t cupti_version = 0;
  // With Cause::kCuptiError.
  uint32_t cupti_error = 0;
  Level level = {};
  Cause cause = {};
  uint16_t reserved = 0;
};

enum Resource : uint8_t {
  kCpuNs,
  kRunQueueNs,
  kMajorFaults,
  kReadBytes,
  kWrittenBytes,
  kDiskReadBytes,
  kResources,
};

// What the process used between two times; negative if unknown.
struct Usage {
  int64_t start = 0;
  int64_t end = 0;
  std::array<int64_t, kResources> used = {};
};

struct Device {
  std::array<uint8_t, 16> uuid = {};
  // All zeros unless the device is a MIG instance; `uuid` is then its parent's.
  std::array<uint8_t, 16> mig_uuid = {};
  std::array<char, 96> name = {};
  uint64_t memory_bytes = 0;
  uint64_t memory_kb_per_s = 0;
  uint32_t id = 0;
  uint32_t major = 0;
  uint32_t minor = 0;
  uint32_t multiprocessors = 0;
  uint32_t clock_khz = 0;
  uint32_t l2_bytes = 0;
  uint32_t warp_size = 0;
  uint32_t max_threads_per_block = 0;
  uint32_t max_warps_per_multiprocessor = 0;
  uint32_t max_blocks_per_multiprocessor = 0;
  uint32_t registers_per_multiprocessor = 0;
  uint32_t shared_bytes_per_multiprocessor = 0;
};

// Followed by the Devices.
struct Inventory {
  uint64_t devices = 0;
};

static_assert(std::atomic<uint64_t>::is_always_lock_free);
static_assert(sizeof(Hello) == 72 && sizeof(Header) == 192 && sizeof(Prefix) == 8);
static_assert(sizeof(Definition) == 80 && sizeof(Event) == 24 && sizeof(Loss) == 32);
static_assert(sizeof(Tick) == 48 && sizeof(Usage) == 64 && sizeof(Device) == 192);

}  // namespace tacho::ring
