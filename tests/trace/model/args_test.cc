#include "trace/model/args.h"

#include <gmock/gmock.h>

namespace tacho {
namespace {

TEST(Args, OnlyCanonicalIntegersOfTheObjectItselfGetSlots) {
  const struct {
    const char* object;
    std::vector<int64_t> values;
    const char* printed;
  } cases[] = {
      {R"({ "a": 1, "b" : -20 })", {1, -20}, R"({"a":1,"b":-20})"},
      {R"({"grid":[1, 2],"deep":{"n":3}})", {}, R"({"grid":[1,2],"deep":{"n":3}})"},
      {R"({"f":1.50,"e":1e3,"z":-0})", {}, R"({"f":1.50,"e":1e3,"z":-0})"},
      {R"({"s":"a \" 5, \\","n":0})", {0}, R"({"s":"a \" 5, \\","n":0})"},
      {R"({"min":-9223372036854775808,"big":9223372036854775808})",
       {INT64_MIN},
       R"({"min":-9223372036854775808,"big":9223372036854775808})"},
  };
  for (const auto& c : cases) {
    std::string text;
    std::vector<int64_t> values;
    SplitArgs(c.object, text, values);
    EXPECT_EQ(values, c.values) << c.object;
    std::string printed;
    AppendArgs(text, values, printed);
    EXPECT_EQ(printed, c.printed);
  }
}

}  // namespace
}  // namespace tacho
