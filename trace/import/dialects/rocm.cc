// Kineto on AMD's devices, which writes CUDA's categories.
#include "trace/import/dialects/dialect.h"

namespace tacho::import {

bool ReadRocm(const EventView& event, Meaning& meaning) {
  const bool call = kApiCalls.Has(meaning.kind) && event.category() != "runtime" &&
                    !event.category().empty() && CudaOrHip(event.name()) == Api::kHip;
  const bool kernel = meaning.kind == Kind::kKernel && event.Json("kind") == "\"Dispatch Kernel\"";
  if (!call && !kernel) return false;
  if (meaning.launch) meaning.launch->api = Api::kHip;
  return true;
}

}  // namespace tacho::import
