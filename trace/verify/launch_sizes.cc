#include "trace/verify/launch_sizes.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace tacho {
namespace {

struct ZeroOutcome {
  Severity severity;
  // Which of the two sizes decides it.
  bool local;
  const char* consequence;
};

constexpr ZeroOutcome kLegalNoOp = {Severity::kNote, false, "that is legal, and runs nothing"};

bool IsBeforeOpenCl21(absl::string_view version) {
  const std::pair<absl::string_view, absl::string_view> parts = absl::StrSplit(version, '.');
  int major = 0;
  if (!absl::SimpleAtoi(parts.first, &major)) return false;
  return major < 2 || (major == 2 && (parts.second.empty() || parts.second[0] == '0'));
}

std::optional<ZeroOutcome> OutcomeOf(const Launch& launch, bool global, bool local) {
  using enum Severity;
  switch (launch.api) {
    case Api::kCuda:
      return {{kWarning, !global, "CUDA refuses that; skip the launch when there is no work"}};
    case Api::kHip:
      return {{kWarning, !global, "HIP refuses that; skip the launch when there is no work"}};
    case Api::kVulkan:
      if (local) {
        return {{kError, true,
                 "that is invalid SPIR-V and has crashed drivers; make each dimension at least 1"}};
      }
      return {{kWarning, false,
               "some drivers lose the device on this; skip the dispatch, or clamp it to 1,1,1"}};
    case Api::kSycl:
      if (global) return kLegalNoOp;
      return {{kWarning, true,
               "SYCL throws errc::nd_range; give a local size that divides the global one"}};
    case Api::kOpenCl:
      if (global && !IsBeforeOpenCl21(launch.api_version)) return kLegalNoOp;
      if (global)
        return {{kWarning, false,
                 "OpenCL before 2.1 refuses that; skip the launch when there is no work"}};
      return {{kWarning, true,
               "OpenCL refuses that; make each dimension at least 1, or pass no local size"}};
    case Api::kLevelZero:
      if (local)
        return {{kWarning, true, "Level Zero refuses that; make each dimension at least 1"}};
      return {{kNote, false, "Level Zero is not known to mind; skip the launch to be safe"}};
    case Api::kUnknown:
      break;
  }
  return std::nullopt;
}

}  // namespace

std::optional<ZeroSize> JudgeSizes(const Launch& launch, bool ran) {
  const auto has_zero = [&](const Extent& extent) {
    const bool unknown = ran && launch.zeros_may_be_unknown && extent.size == Extent().size;
    return extent.HasZero() && !unknown;
  };
  const bool global = has_zero(launch.global);
  const bool local = has_zero(launch.local);
  if (!global && !local) return std::nullopt;
  const std::optional<ZeroOutcome> outcome = OutcomeOf(launch, global, local);
  if (!outcome) return std::nullopt;
  const std::span<const uint64_t> sizes = (outcome->local ? launch.local : launch.global).sizes();
  const absl::string_view axis =
      absl::string_view("xyz").substr(std::ranges::find(sizes, 0) - sizes.begin(), 1);
  return ZeroSize{.severity = outcome->severity,
                  .description = absl::StrCat("has a ", outcome->local ? "local" : "global",
                                              " size of ", absl::StrJoin(sizes, ","), ", zero in ",
                                              axis, ": ", outcome->consequence)};
}

}  // namespace tacho
