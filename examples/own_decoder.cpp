// Finds faces with a BlazeFace model whose output no built-in decoder knows. The detector does the rest.

#include <tercel/detector.h>

#include <cstdint>
#include <cstdio>
#include <exception>
#include <span>
#include <string>
#include <vector>

#include "raw_video.h"

namespace {

/// A row is y0, x0, y1, x1, six points as x, y, and the score. Coordinates are fractions of the model's image.
std::vector<tercel::Detection> read_faces(const tercel::DecoderInput& input) {
  const auto width = static_cast<float>(input.width);
  const auto height = static_cast<float>(input.height);
  std::vector<tercel::Detection> faces;
  for (std::span row = input.outputs[0].values<float>(); row.size() >= 17; row = row.subspan(17)) {
    tercel::Detection& face = faces.emplace_back();
    face.box = {row[1] * width, row[0] * height, row[3] * width, row[2] * height};
    face.score = row[16];
    for (int at = 4; at < 16; at += 2) face.keypoints.push_back({row[at] * width, row[at + 1] * height});
  }
  return faces;
}

template <class T>
tercel::Tensor scalar(T value) {
  return tercel::Tensor::borrow(&value, {}).clone();
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 4) {
    std::fputs("usage: own_decoder BLAZEFACE.onnx WIDTH HEIGHT < RGB_VIDEO\n", stderr);
    return 2;
  }
  const tercel::TaskOptions options{
      .settings = {{"fit", "letterbox"}, {"resample", "linear"}, {"channel-order", "rgb"}, {"divisor", "255"}},
      .labels = {"face"},
      .inputs = {{"max_output_boxes", scalar<std::int64_t>(10)},
                 {"iou_threshold", scalar(0.3F)},
                 {"score_threshold", scalar(0.5F)}},
  };
  const tercel::Detector detect(argv[1], options, read_faces);

  while (const auto frame = read_frame(std::stoi(argv[2]), std::stoi(argv[3]))) {
    for (const tercel::Detection& face : detect(*frame)) {
      std::printf("%s %.2f: (%.0f, %.0f)-(%.0f, %.0f), nose at (%.0f, %.0f)\n", face.label.c_str(), face.score,
                  face.box.x0, face.box.y0, face.box.x1, face.box.y1, face.keypoints[2].x, face.keypoints[2].y);
    }
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
