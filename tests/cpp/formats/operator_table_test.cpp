// The table at the end of docs/operators.md is written from the code. With TERCEL_UPDATE_DOCS set, this rewrites it.

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <cstdlib>
#include <fstream>
#include <sstream>

#include "formats/ir/operators.h"
#include "formats/onnx/operators.h"

namespace tercel {
namespace {

constexpr const char* kPage = TERCEL_ROOT "/docs/operators.md";
constexpr std::string_view kMarker = "<!-- The rest of this page is generated. -->\n";

/// One format's or domain's operators, with a row for each initial.
class Section {
 public:
  void add(std::string_view name, const SourceOperator& meaning) {
    const char* mark = !meaning.execute ? "" : meaning.lower ? "†" : "‡";
    rows_[name[0]].push_back(fmt::format("{}{}", name, mark));
    ++count_;
  }

  std::string text(std::string_view title) const {
    std::string text =
        fmt::format("\n### {}\n\n| | {} operator{} |\n|---|---|\n", title, count_, count_ == 1 ? "" : "s");
    for (const auto& [initial, names] : rows_) text += fmt::format("| {} | {} |\n", initial, fmt::join(names, ", "));
    return text;
  }

 private:
  std::map<char, std::vector<std::string>> rows_;
  int count_ = 0;
};

std::string operator_tables() {
  std::map<std::string, Section> domains;
  for (const auto& [name, meaning] : onnx::operators().entries()) {
    const size_t dot = name.rfind('.');
    domains[dot == std::string::npos ? "ai.onnx" : name.substr(0, dot)].add(name.substr(dot + 1), meaning);
  }
  std::string text;
  for (const auto& [domain, section] : domains) text += section.text("ONNX: " + domain);

  Section openvino;
  for (const auto& [key, entry] : ir::operators().entries()) openvino.add(entry.name, entry.meaning);
  return text + openvino.text("OpenVINO IR");
}

TEST(Docs, ListEveryOperator) {
  const std::string page = (std::ostringstream() << std::ifstream(kPage).rdbuf()).str();
  const size_t marker = page.find(kMarker);
  ASSERT_NE(marker, std::string::npos) << kPage;
  const std::string current = page.substr(0, marker + kMarker.size()) + operator_tables();
  if (std::getenv("TERCEL_UPDATE_DOCS") != nullptr) {
    ASSERT_TRUE(std::ofstream(kPage) << current << std::flush);
  } else {
    EXPECT_EQ(page, current) << "Run this test with TERCEL_UPDATE_DOCS=1 to bring the page up to date.";
  }
}

}  // namespace
}  // namespace tercel
