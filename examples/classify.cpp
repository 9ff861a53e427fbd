// Prints the likeliest classes of a picture.

#include <tercel/classifier.h>

#include <cstdio>
#include <exception>
#include <stdexcept>
#include <string>

#include "raw_video.h"

int main(int argc, char** argv) try {
  if (argc != 4 && argc != 5) {
    std::fputs("usage: classify MODEL WIDTH HEIGHT [PRESET] < RGB_PICTURE\n", stderr);
    return 2;
  }
  const tercel::Classifier classify(argv[1], {.preset = argc == 5 ? argv[4] : ""});
  const auto picture = read_frame(std::stoi(argv[2]), std::stoi(argv[3]));
  if (!picture) throw std::runtime_error("standard input holds less than a picture of that size");
  for (const tercel::Prediction& likely : classify(*picture)) {
    std::printf("%.2f class %d %s\n", likely.score, likely.class_id, likely.label.c_str());
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
