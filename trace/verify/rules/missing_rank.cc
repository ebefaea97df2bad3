#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "trace/merge/ranks.h"
#include "trace/verify/rules.h"

namespace tacho {
namespace {

class MissingRankRule final : public Rule {
 private:
  void JudgeTimeline(const Timeline& timeline) override {
    int32_t world = 0;
    bool ranks_left_out = false;
    std::set<int32_t> present;
    std::set<std::string> files;
    for (const TimelineSource& each : timeline.job_sources()) {
      const v1::Source& record = *each.record;
      world = std::max(world, record.world_size());
      if (!record.has_rank()) continue;
      present.insert(record.rank());
      files.insert(record.file().digest());
      ranks_left_out |= record.file().ranks_left_out();
    }
    if (world == 0 || present.empty()) return;
    MarkChecked();
    const bool one_file = present.size() == 1 && files.size() == 1 && !files.contains("");
    const auto& asked = timeline.target().ranks();
    const bool asked_for_absent = std::ranges::any_of(
        asked, [&](int32_t rank) { return rank >= 0 && rank < world && !present.contains(rank); });
    const bool by_choice = one_file || ranks_left_out || (!asked.empty() && !asked_for_absent);
    std::erase_if(present, [&](int32_t rank) {
      return rank >= world || (!asked.empty() && std::ranges::find(asked, rank) == asked.end());
    });
    if (std::ssize(present) == world) return;
    Report(by_choice ? Severity::kNote : Severity::kWarning, nullptr, world - present.size(), [&] {
      return Evidence{.detail = absl::StrCat("of ", world, ", the target has ",
                                             present.empty() ? "none" : DescribeRanks(present))};
    });
  }

  [[nodiscard]] Wording Explain(Severity severity, uint64_t count) const override {
    return {.fault = absl::StrCat("The trace lacks ", Counted(count, "rank")),
            .advice = severity == Severity::kWarning
                          ? "Totals cover only those present, and the rank that the others wait "
                            "for may be among the rest. Add the other ranks' files, or check that "
                            "their processes are recorded."
                          : "Figures cover only those present."};
  }

  [[nodiscard]] const char* WhyNotChecked() const override {
    return "no source states its rank and the size of its world";
  }
};

}  // namespace

std::unique_ptr<Rule> NewMissingRankRule() { return std::make_unique<MissingRankRule>(); }

}  // namespace tacho
