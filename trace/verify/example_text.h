#pragma once

#include <string>

#include "tacho/v1/verification.pb.h"

namespace tacho {

// What was seen, and then in brackets its source, track and time.
std::string DescribeExample(const v1::Example& example);

}  // namespace tacho
