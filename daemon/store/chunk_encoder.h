#pragma once

#include "absl/status/statusor.h"
#include "daemon/store/chunk.h"

namespace tacho {

// How hard to compress: quickly for what will soon be rewritten or removed.
enum class Effort : uint8_t { kQuick, kThorough };

// `events` are 1 to kMaxChunkEvents events of one Batch, in order and with valid times.
absl::StatusOr<EncodedChunk> EncodeChunk(PlacedEvents events, ChunkClass chunk_class,
                                         Effort effort);

}  // namespace tacho
