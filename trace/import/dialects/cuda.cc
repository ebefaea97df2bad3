// Kineto on NVIDIA's devices, from 2021 on.
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "trace/import/dialects/dialect.h"

namespace tacho::import {

Api CudaOrHip(absl::string_view call) {
  call = absl::StripPrefix(call, "__");
  const bool hip = absl::ConsumePrefix(&call, "hip");
  const bool cuda =
      !hip && (absl::ConsumePrefix(&call, "cuda") || absl::ConsumePrefix(&call, "cu"));
  if (call.empty() || !absl::ascii_isupper(call[0])) return Api::kUnknown;
  return hip ? Api::kHip : cuda ? Api::kCuda : Api::kUnknown;
}

Kind KindOfCudaCall(absl::string_view call) {
  const auto says = [&](absl::string_view word) { return absl::StrContains(call, word); };
  if (says("Launch")) return says("HostFunc") ? Kind::kCall : Kind::kLaunch;
  if (says("BeginCapture")) return Kind::kGraphCaptureBegin;
  if (says("EndCapture")) return Kind::kGraphCaptureEnd;
  // Calls such as cudaGraphAddMemcpyNode only describe a copy.
  if ((says("Memcpy") || says("Memset")) && !says("Graph")) return Kind::kTransferCall;
  return Kind::kCall;
}

bool ReadCuda(const EventView& event, Meaning& meaning) {
  if (!event.is_slice()) return false;
  const absl::string_view category = event.category();
  if (category == "cuda_runtime" || category == "cuda_driver" || category == "Runtime") {
    ReadCall(event, KindOfCudaCall(event.name()), meaning);
    meaning.EnsureLaunch().api = Api::kCuda;
    ReadGrid(event, Api::kCuda, meaning);
  } else if (category == "cuda_sync") {
    ReadWork(event, Kind::kSync, meaning);
  } else if (category == "cuda_profiler_range") {
    ReadWork(event, Kind::kUntimedKernel, meaning);
  } else if (meaning.kind == Kind::kKernel && !meaning.launch) {
    ReadGrid(event, Api::kCuda, meaning);
    if (const auto graph = event.Count("graph id"); graph > 0U) {
      meaning.EnsureLaunch().graph = graph;
      meaning.launch->node = event.Count("graph node id");
    }
    return event.Has("registers per thread");
  } else {
    return false;
  }
  return true;
}

}  // namespace tacho::import
