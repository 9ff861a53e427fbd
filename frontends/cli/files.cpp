#include "files.h"

#include <cerrno>
#include <system_error>
#include <utility>
#include <vector>

#include "failure.h"
#include "interruption.h"

namespace tercel::cli {
namespace {

[[noreturn]] void fail_to(const char* action) {
  const int error = errno;
  fail("cannot {}: {}", action, std::generic_category().message(error));
}

}  // namespace

InputFile::InputFile(const std::filesystem::path& path) : file_(std::fopen(path.c_str(), "rb"), std::fclose) {
  if (!file_) fail_to("open");
}

std::size_t InputFile::read(std::span<std::byte> bytes) {
  if (bytes.empty()) return 0;
  const std::size_t count = std::fread(bytes.data(), 1, bytes.size(), file_.get());
  if (std::ferror(file_.get())) fail_to("read");
  return count;
}

std::string InputFile::read(std::size_t count) {
  std::string bytes(count, '\0');
  bytes.resize(read(std::as_writable_bytes(std::span(bytes))));
  return bytes;
}

PendingFile::PendingFile(std::filesystem::path path) : AtomicFile(std::move(path)) { remove_on_abrupt_end(staging()); }

void PendingFile::write(std::initializer_list<std::span<const std::byte>> parts) {
  std::vector<std::string_view> views;
  for (const auto& part : parts) views.emplace_back(reinterpret_cast<const char*>(part.data()), part.size());
  AtomicFile::write(views);
}

}  // namespace tercel::cli
