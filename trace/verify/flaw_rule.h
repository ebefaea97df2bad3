#pragma once

#include "trace/verify/rule.h"

namespace tacho {

// A rule that reports what the importer found wrong with a file. Such a flaw has no sure place in
// time, so it is reported in every window.
class FlawRule : public Rule {
 protected:
  FlawRule(v1::FlawKind kind, Severity severity) : kind_(kind), severity_(severity) {}

 private:
  void JudgeTimeline(const Timeline& timeline) final;
  [[nodiscard]] const char* WhyNotChecked() const final { return "no source came from a file"; }

  v1::FlawKind kind_;
  Severity severity_;
};

}  // namespace tacho
