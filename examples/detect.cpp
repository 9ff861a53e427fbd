// Prints the objects in a picture, a video or a camera: detect MODEL SOURCE

#include <tercel/detector.h>
#include <tercel/media.h>

#include <cstdio>

int main(int argc, char** argv) try {
  if (argc != 3) throw std::invalid_argument("usage: detect MODEL SOURCE");
  const tercel::Detector detect(argv[1]);
  for (const auto& frame : tercel::media::Reader(argv[2])) {
    for (const tercel::Detection& found : detect(frame)) {
      std::printf("%.3f s: %s %.2f (%.0f,%.0f)-(%.0f,%.0f)\n", frame.time, found.label.c_str(), found.score,
                  found.box.x0, found.box.y0, found.box.x1, found.box.y1);
    }
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
