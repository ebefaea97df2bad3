// Kineto on IBM's Spyre. Its categories are open to any backend from outside PyTorch's tree.
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "trace/import/dialects/dialect.h"

namespace tacho::import {
namespace {

Kind KindOfPrivateUseCall(absl::string_view name) {
  if (absl::StartsWith(name, "aiuLaunchDM")) return Kind::kTransferCall;
  return KindOfCudaCall(name);
}

}  // namespace

bool ReadSpyre(const EventView& event, Meaning& meaning) {
  if (!event.is_slice()) return false;
  const absl::string_view name = event.name();
  if (event.category() == "privateuse1_runtime") {
    ReadCall(event, KindOfPrivateUseCall(name), meaning);
    return absl::StartsWith(name, "aiu");
  }
  if (event.category() == "privateuse1_driver") {
    if (event.Has("device")) {
      PlaceOnDevice(event, meaning);
    } else {
      ReadCall(event, Kind::kCall, meaning);
    }
  } else if (kDeviceWork.Has(meaning.kind) && !meaning.collective) {
    // As in FLEX files, the "group" is the steps of one collective.
    const std::string instance = event.Text("coll_group");
    if (!instance.empty() || (meaning.kind == Kind::kKernel && absl::StrContains(name, "HCOLL"))) {
      meaning.collective = {.kind = GuessCollectiveKind(
                                absl::StrCat(instance, " ", event.Text("coll_algo"), " ", name)),
                            .instance = instance};
    }
  }
  return absl::StartsWith(name, "__aiu_profiler__");
}

}  // namespace tacho::import
