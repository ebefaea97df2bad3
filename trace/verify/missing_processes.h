#pragma once

namespace tacho {

// A label of the sources of a capture: one line for each process that was asked for a trace and
// gave none. `missing-rank` reports them, since they may be all that tells of those processes.
inline constexpr const char* kMissingProcessesLabel = "missing_processes";

}  // namespace tacho
