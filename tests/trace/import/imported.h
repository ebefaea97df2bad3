// Imports text held in memory, and keeps all that came of it.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "trace/import/importer.h"
#include "trace/model/batch.h"

namespace tacho::test {

struct Imported {
  std::vector<v1::Source> sources;
  // One for each source.
  std::vector<Batch> batches;

  [[nodiscard]] Events events(size_t source = 0) const { return batches.at(source).events(); }
  // The first of that name in any source. Throws if there is none.
  [[nodiscard]] const Event& Named(absl::string_view name) const;
  // Summed over the sources.
  [[nodiscard]] uint64_t Flaws(v1::FlawKind kind) const;
  // One line an event, with all that it holds, sorted.
  [[nodiscard]] std::vector<std::string> Lines() const;
};

struct Reading {
  std::string name = "trace.json";
  size_t piece_bytes = 1 << 20;
  ImportOptions options;
};

// Throws on a source that the daemon would refuse.
absl::StatusOr<Imported> TryImport(absl::string_view bytes, const Reading& reading = {});
// Throws on an error too.
Imported Import(absl::string_view bytes, const Reading& reading = {});

// A trace of these events, which have commas between them, after the members in `header`.
std::string TraceOf(absl::string_view events, absl::string_view header = "");

std::string ArgsOf(const Event& event);

// All that came of an import, or its error, as text to compare.
std::string Summary(const absl::StatusOr<Imported>& imported);

// The content of a file that may be compressed.
std::string Decompressed(absl::string_view bytes);

}  // namespace tacho::test
