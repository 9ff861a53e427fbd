#include "vision/recipe/yaml.h"

#include <yaml.h>

#include <new>

#include "base/error.h"

namespace tercel {
namespace {

/// Reads libyaml's events, since its loader would parse all of a text that is nested without end.
class YamlReader {
 public:
  explicit YamlReader(std::string_view text) {
    if (yaml_parser_initialize(&parser_) == 0) throw std::bad_alloc();
    yaml_parser_set_input_string(&parser_, reinterpret_cast<const unsigned char*>(text.data()), text.size());
  }
  YamlReader(const YamlReader&) = delete;
  YamlReader& operator=(const YamlReader&) = delete;
  ~YamlReader() {
    yaml_event_delete(&event_);
    yaml_parser_delete(&parser_);
  }

  Json mapping() {
    advance();  // The start of the stream.
    require_argument(advance() == YAML_DOCUMENT_START_EVENT && advance() == YAML_MAPPING_START_EVENT,
                     "expected a YAML mapping");
    return value(0);
  }

 private:
  yaml_event_type_t advance() {
    yaml_event_delete(&event_);
    if (yaml_parser_parse(&parser_, &event_) != 0) return event_.type;
    if (parser_.error == YAML_MEMORY_ERROR) throw std::bad_alloc();
    fail(ErrorCode::invalid_argument, "line {}: {}", parser_.problem_mark.line + 1, parser_.problem);
  }

  /// The value that the current event starts.
  Json value(int depth) {
    require_argument(depth <= kMaxJsonDepth, "values are nested more than {} deep", kMaxJsonDepth);
    Json result;
    if (event_.type == YAML_SCALAR_EVENT) {
      result = std::string(reinterpret_cast<const char*>(event_.data.scalar.value), event_.data.scalar.length);
    } else if (event_.type == YAML_SEQUENCE_START_EVENT) {
      result = Json::array();
      while (advance() != YAML_SEQUENCE_END_EVENT) result.push_back(value(depth + 1));
    } else if (event_.type == YAML_MAPPING_START_EVENT) {
      result = Json::object();
      while (advance() != YAML_MAPPING_END_EVENT) {
        const std::string key = value(depth + 1);
        advance();
        result[key] = value(depth + 1);
      }
    }
    return result;
  }

  yaml_parser_t parser_{};
  yaml_event_t event_{};
};

}  // namespace

Json parse_yaml_mapping(std::string_view text) { return YamlReader(text).mapping(); }

}  // namespace tercel
