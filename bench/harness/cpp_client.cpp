// Tercel's C++ API behind plain functions, for clients.py. An exception ends the worker, which the tables report.

#include <algorithm>

#include "tercel/request.h"

namespace {

struct Client {
  tercel::Model model;
  tercel::Request request{model};
};

}  // namespace

extern "C" {

void* open_model(const char* path, int threads) { return new Client{tercel::Model(path, {.threads = threads})}; }

void set_input(void* handle, const char* name, void* data, std::size_t bytes, const std::int64_t* sizes, int rank) {
  auto& [model, request] = *static_cast<Client*>(handle);
  const tercel::Port& port = *std::ranges::find(model.inputs(), name, &tercel::Port::name);
  tercel::Shape shape;
  for (const std::int64_t size : std::span(sizes, rank)) shape.push_back(size);
  request.set_input(name, {port.dtype, shape, tercel::Buffer::borrow(data, bytes)});
}

void run(void* handle) { static_cast<Client*>(handle)->request.run(); }

void* output(void* handle, std::size_t index) { return static_cast<Client*>(handle)->request.output(index).data(); }
}
