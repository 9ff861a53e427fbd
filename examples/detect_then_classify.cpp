// Finds the objects in a video, and has a second model say what each one is. Reading overlaps with both.

#include <tercel/classifier.h>
#include <tercel/detector.h>
#include <tercel/pipeline.h>

#include <cinttypes>
#include <cstdio>
#include <exception>
#include <string>

#include "raw_video.h"

int main(int argc, char** argv) try {
  if (argc != 5 && argc != 6) {
    std::fputs("usage: detect_then_classify DETECTOR CLASSIFIER WIDTH HEIGHT [PRESET] < RGB_VIDEO\n", stderr);
    return 2;
  }
  const tercel::Classifier classify(argv[2], {.preset = argc == 6 ? argv[5] : ""});
  const auto crop = [](const tercel::Detection& found) { return found.box.region(); };
  tercel::Pipeline pipeline(tercel::FanOut(tercel::Detector(argv[1]), crop, classify));

  const auto print = [](const auto& output) {
    for (const auto& [found, classes] : output.value()) {
      std::printf("frame %" PRId64 ": (%.0f, %.0f)-(%.0f, %.0f) is class %d\n", output.index, found.box.x0,
                  found.box.y0, found.box.x1, found.box.y1, classes.at(0).class_id);
    }
  };
  while (const auto frame = read_frame(std::stoi(argv[3]), std::stoi(argv[4]))) {
    while (!pipeline.has_room(*frame)) print(*pipeline.next());
    pipeline.submit(*frame);
  }
  pipeline.close();
  while (const auto output = pipeline.next()) print(*output);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
