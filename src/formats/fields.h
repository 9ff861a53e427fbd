#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <protozero/pbf_reader.hpp>
#include <string_view>
#include <vector>

namespace tercel {

/// Walks the fields of a protobuf message. Each must be read or skipped, once. Whatever is wrong with the bytes, a
/// `protozero::exception` is thrown: protozero itself only asserts that a field has the expected wire type.
class Fields {
 public:
  explicit Fields(std::string_view message) : reader_(message.data(), message.size()) {}

  bool next() { return reader_.next(); }
  std::uint32_t number() const { return reader_.tag(); }
  bool is_delimited() const { return reader_.wire_type() == Wire::length_delimited; }
  void skip() { reader_.skip(); }

  /// A string, a message, or a packed list.
  std::string_view bytes() {
    const protozero::data_view view = expect(Wire::length_delimited).get_view();
    return {view.data(), view.size()};
  }

  /// For fields that only describe a model, and are not worth refusing it for. One of another type is skipped.
  std::string_view bytes_or_skip() {
    if (is_delimited()) return bytes();
    skip();
    return {};
  }
  std::optional<int64_t> integer_or_skip() {
    if (reader_.wire_type() == Wire::varint) return integer();
    skip();
    return std::nullopt;
  }

  int64_t integer() { return expect(Wire::varint).get_int64(); }

  template <class Real>
  Real real() {
    if constexpr (sizeof(Real) == 4) {
      return expect(Wire::fixed32).get_float();
    } else {
      return expect(Wire::fixed64).get_double();
    }
  }

  // A repeated field may come packed or one element at a time, whatever its declaration says.

  /// One or more integers, still encoded.
  std::string_view varints() {
    if (is_delimited()) return bytes();
    const char* start = reader_.data().data();
    integer();
    return {start, reader_.data().data()};
  }

  void append_integers(std::vector<int64_t>& list) { unpack(varints(), list); }

  static void unpack(std::string_view varints, std::vector<int64_t>& list) {
    const char* end = varints.data() + varints.size();
    for (const char* next = varints.data(); next != end;) {
      list.push_back(static_cast<int64_t>(protozero::decode_varint(&next, end)));
    }
  }

  template <class Real>
  void append_reals(std::vector<double>& list) {
    if (!is_delimited()) return list.push_back(real<Real>());
    unpack<Real>(bytes(), list);
  }

  template <class Real>
  static void unpack(std::string_view packed, std::vector<double>& list) {
    if (packed.size() % sizeof(Real) != 0) throw protozero::invalid_length_exception();
    for (size_t at = 0; at < packed.size(); at += sizeof(Real)) {
      Real element;
      std::memcpy(&element, &packed[at], sizeof(Real));
      list.push_back(element);
    }
  }

 private:
  using Wire = protozero::pbf_wire_type;

  protozero::pbf_reader& expect(Wire wire) {
    if (reader_.wire_type() != wire) throw protozero::unknown_pbf_wire_type_exception();
    return reader_;
  }

  protozero::pbf_reader reader_;
};

}  // namespace tercel
