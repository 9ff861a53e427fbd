// Runs one of the manual's snippets, among the names that they take for granted. test_docs.py writes snippets.inc.

#include <tercel/media.h>
#include <tercel/tercel.h>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <string>
#include <thread>
#include <vector>

struct Camera {
  std::optional<tercel::Frame> read() { return left-- > 0 ? std::optional(frame) : std::nullopt; }
  int timestamp() const { return left; }

  tercel::Frame frame;
  int left = 3;
};

int main(int /*argc*/, char** argv) {
  std::vector<std::uint8_t> pixels(1920 * 1080);
  std::uint8_t* const y = pixels.data();
  std::uint8_t* const uv = pixels.data();
  const int y_pitch = 1920;
  const int uv_pitch = 1920;
  const auto frame = tercel::Frame::allocate(tercel::PixelFormat::rgb, 64, 48);
  Camera camera{frame};
  const auto show = [](const auto&...) {};
  const tercel::Model model("given.onnx");
  std::vector<float> values(3 * 8 * 8);
  const auto tensor = tercel::Tensor::borrow(values.data(), {1, 3, 8, 8});

  switch (std::stoi(argv[1])) {
#include "snippets.inc"
    default: return 1;
  }
}
