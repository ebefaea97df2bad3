// The floor for reading a trace: load the file, parse it into simdjson's DOM, and do nothing more.
#include <simdjson.h>

#include <iostream>

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: dom_floor FILE\n";
    return 2;
  }
  simdjson::dom::parser parser;
  const simdjson::error_code error = parser.load(argv[1]).error();
  if (error != simdjson::SUCCESS) std::cerr << simdjson::error_message(error) << "\n";
  return error == simdjson::SUCCESS ? 0 : 1;
}
