#include "trace/import/tally.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "trace/import/mend.h"
#include "trace/model/json_text.h"

namespace tacho::import {

void Tally::AddFlaw(v1::FlawKind kind, uint64_t offset, absl::string_view cause,
                    absl::string_view name) {
  constexpr int kMaxExamples = 5;
  constexpr size_t kMaxNameBytes = 80;
  auto flaw = std::ranges::find(flaws, kind, &v1::Flaw::kind);
  if (flaw == flaws.end()) {
    flaw = flaws.emplace(flaws.end());
    flaw->set_kind(kind);
  }
  flaw->set_count(flaw->count() + 1);
  if (flaw->examples_size() >= kMaxExamples) return;
  std::string example = absl::StrCat("byte ", offset, ": ");
  if (!name.empty()) {
    absl::StrAppend(&example, JsonString(ValidUtf8(name.substr(0, kMaxNameBytes))), ": ");
  }
  flaw->add_examples(absl::StrCat(example, cause));
}

}  // namespace tacho::import
