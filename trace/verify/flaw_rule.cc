#include "trace/verify/flaw_rule.h"

#include <set>
#include <utility>

namespace tacho {

void FlawRule::JudgeTimeline(const Timeline& timeline) {
  std::set<std::pair<std::string, std::string>> cut_files;
  for (const TimelineSource& each : timeline.sources()) {
    if (!each.record->has_file()) continue;
    MarkChecked();
    const v1::SourceFile& file = each.record->file();
    for (const v1::Flaw& flaw : file.flaws()) {
      if (flaw.kind() != kind_) continue;
      // One cut ends every source of its file.
      if (kind_ == v1::FLAW_KIND_TRUNCATED &&
          !cut_files.emplace(file.digest(), flaw.examples().empty() ? "" : flaw.examples(0))
               .second) {
        continue;
      }
      for (int i = 0; i < std::max(1, flaw.examples_size()); ++i) {
        Report(severity_, &each, i == 0 ? flaw.count() : 0, [&] {
          return Evidence{.detail = i < flaw.examples_size() ? flaw.examples(i) : "place unknown"};
        });
      }
    }
  }
}

}  // namespace tacho
