// Copies a picture, a video or a camera, with its objects drawn on it: record MODEL SOURCE OUTPUT
#include <tercel/media.h>
#include <tercel/tercel.h>

#include <cstdio>

int main(int argc, char** argv) try {
  if (argc != 4) throw std::invalid_argument("usage: record MODEL SOURCE OUTPUT");
  const tercel::Detector detect(argv[1]);
  tercel::media::Reader source(argv[2]);
  tercel::media::Writer output(argv[3], source);
  for (const auto& frame : source) {
    tercel::draw(frame, detect(frame));
    output.write(frame);
  }
  output.finish();
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
