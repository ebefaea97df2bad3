#pragma once

#include <memory>

#include "daemon/store/contents.h"
#include "daemon/store/store.h"

namespace tacho {

// All of a transaction's chunks go into one file, which the catalog lists from the commit on.
std::unique_ptr<ImportTransaction> NewImportTransaction(absl::string_view job, Folder& folder,
                                                        Contents& contents);

}  // namespace tacho
