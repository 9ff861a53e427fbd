// Runs a classifier that takes f32[1,3,224,224] on three flat grey frames, and prints the best class of each.

#include <tercel/tercel.h>

#include <algorithm>
#include <cstdio>
#include <exception>
#include <vector>

int main(int argc, char** argv) try {
  if (argc != 2) {
    std::fputs("usage: run_model MODEL.onnx\n", stderr);
    return 2;
  }
  const tercel::Model model(argv[1], {.threads = 2});

  // The request reads this vector in place, and keeps its working memory from run to run.
  std::vector<float> pixels(3 * 224 * 224);
  tercel::Request request(model);
  request.set_input(model.inputs().at(0).name, tercel::Tensor::borrow(pixels.data(), {1, 3, 224, 224}));

  for (const float level : {-1.0F, 0.0F, 1.0F}) {
    std::ranges::fill(pixels, level);
    request.run();
    const std::span<const float> scores = request.output(0).values<float>();
    std::printf("level %g: class %td\n", level, std::ranges::max_element(scores) - scores.begin());
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
