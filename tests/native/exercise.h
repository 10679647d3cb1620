// Drives every reader of a store, for the sanitizers and the fuzzer.
#pragma once
#include <string>

namespace tfcurva {

std::string ReadFile(const std::string& path);

// The description of the store at `path`, from the pattern that describe.py wrote into it.
std::string Describe(const std::string& pattern, const std::string& path, uint64_t memory, const std::string& reader);

// Samples, sweeps and queries. Returns a hash of all results, and adds to `errors` those calls that threw an Error.
uint64_t Exercise(const std::string& description, const std::string& plan, const std::string& scratch, int& errors);

}  // namespace tfcurva
