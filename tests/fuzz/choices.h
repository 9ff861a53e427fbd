#pragma once

#include <cstdint>
#include <iterator>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "tercel/dtype.h"

namespace tercel::fuzz {

/// The random choices of one mutation. Numbers lean to the edges of what their types hold.
class Choices {
 public:
  explicit Choices(unsigned seed) : random_(seed) {}

  size_t below(size_t count) { return random_() % count; }
  bool one_in(size_t count) { return below(count) == 0; }

  /// `items` must not be empty.
  auto& among(auto& items) { return *std::next(std::begin(items), below(std::size(items))); }

  std::int64_t integer(std::int64_t old);
  double real();

  /// A size that a tensor with all of its elements in the file can have.
  std::int64_t size();

  /// A size that only an empty tensor, or one that is never made, can have.
  std::int64_t huge_size() { return std::int64_t{1} << (24 + below(30)); }

  /// Changes one of the elements in `bytes`, or now and then all.
  void change_element(std::string& bytes, DType dtype);

 private:
  std::minstd_rand random_;
};

/// Repeats or cuts `bytes` to hold that many elements, if those are few. Tells whether they are.
bool refit(std::string& bytes, DType dtype, const std::vector<std::int64_t>& shape);

/// Parts of the files that were mutated before, by the place that they had, to be grafted onto others.
template <class Part>
class Donors {
 public:
  void add(const std::string& place, Part part, Choices& choices) {
    constexpr size_t kMost = 256;
    std::vector<Part>& parts = parts_[place];
    (parts.size() < kMost ? parts.emplace_back() : choices.among(parts)) = std::move(part);
  }

  /// Null if there is none yet.
  const Part* find(const std::string& place, Choices& choices) const {
    const auto found = parts_.find(place);
    return found != parts_.end() ? &choices.among(found->second) : nullptr;
  }

 private:
  std::map<std::string, std::vector<Part>> parts_;
};

}  // namespace tercel::fuzz
