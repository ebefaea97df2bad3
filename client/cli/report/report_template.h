#pragma once

namespace tacho::cli {

// page.html with its style and scripts, and a mark where its data goes. CMake writes the
// definition.
const char* ReportTemplate();

}  // namespace tacho::cli
