#include "commands/model_arguments.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <random>

#include "failure.h"
#include "npy.h"
#include "tercel/memory_limit.h"
#include "text.h"

namespace tercel::cli {
namespace {

std::map<std::string, Shape> parse_shapes(const std::vector<std::string>& arguments) {
  std::map<std::string, Shape> shapes;
  for (const std::string& argument : arguments) {
    const auto refuse = [&] { fail<UsageError>("--shape: expected the form NAME=1x3x224x224, got '{}'", argument); };
    const std::size_t equals = argument.rfind('=');
    if (equals == std::string::npos) refuse();
    const std::string name = argument.substr(0, equals);
    if (shapes.contains(name)) fail<UsageError>("--shape: '{}' is given twice", name);

    Shape& shape = shapes[name];
    const std::string_view sizes = std::string_view(argument).substr(equals + 1);
    if (sizes.empty()) continue;  // A scalar.
    for (const std::string_view text : split(sizes, 'x')) {
      const auto size = parse_number<std::int64_t>(text);
      if (!size || *size < 0) refuse();
      shape.push_back(*size);
    }
  }
  return shapes;
}

/// Where the name ends in NAME=FILE. Either may hold a '=', so the model's longest name that fits decides.
std::size_t name_length(const std::string& argument, const std::vector<Port>& ports) {
  std::size_t length = argument.find('=');
  if (length == std::string::npos) fail<UsageError>("--input: expected NAME=FILE.npy, got '{}'", argument);
  for (const Port& port : ports) {
    if (argument.starts_with(port.name + '=')) length = std::max(length, port.name.size());
  }
  return length;
}

/// Each element is made from a number between 0 and 1.
template <class T>
void fill_with_noise(const Tensor& tensor, T (*make)(float)) {
  std::minstd_rand random;
  std::uniform_real_distribution<float> noise(0, 1);
  for (T& element : tensor.values<T>()) element = make(noise(random));
}

std::uint16_t bits_from(int lowest, float value) {
  return static_cast<std::uint16_t>(std::bit_cast<std::uint32_t>(value) >> lowest);
}

std::uint8_t as_level(float value) { return static_cast<std::uint8_t>(std::lrint(255 * value)); }
BFloat16 as_bf16(float value) { return {bits_from(16, value)}; }

/// The factor gives the exponent f16's bias.
Float16 as_f16(float value) { return {bits_from(13, value * 0x1p-112F)}; }

/// Noise for what may be pixels, and zeros for other integers, which may be indices.
Tensor make_input(const Port& port) {
  Shape shape = port.shape.value_or(Shape());
  if (shape.rank() > 1 && shape[0] == kDynamic) shape[0] = 1;
  if (!port.shape || std::ranges::count(shape, kDynamic) != 0) {
    fail("input '{0}' is {1}: give its sizes with --shape {0}=AxBx...", printable(port.name), describe(port));
  }
  Tensor tensor(port.dtype, shape);
  switch (port.dtype) {
    case DType::u8: fill_with_noise(tensor, as_level); break;
    case DType::f16: fill_with_noise(tensor, as_f16); break;
    case DType::bf16: fill_with_noise(tensor, as_bf16); break;
    case DType::f32: fill_with_noise(tensor, +[](float value) { return value; }); break;
    case DType::f64: fill_with_noise(tensor, +[](float value) { return double{value}; }); break;
    default: std::fill_n(tensor.data(), tensor.byte_size(), std::byte{0});
  }
  return tensor;
}

}  // namespace

Operators load_operators(const ModelArguments& arguments) {
  Operators operators;
  for (const std::string& library : arguments.operator_libraries) operators.load(library);
  return operators;
}

Network load_network(const ModelArguments& arguments) {
  const std::map<std::string, Shape> shapes = parse_shapes(arguments.shapes);
  const Operators operators = load_operators(arguments);
  const MemoryLimit limit(arguments.options.memory_limit);
  Network network = Network::from_file(arguments.path, {}, operators);
  if (!shapes.empty()) network.reshape(shapes);
  return network;
}

std::map<std::string, Tensor> read_inputs(const std::vector<std::string>& arguments, const std::vector<Port>& ports) {
  std::map<std::string, Tensor> inputs;
  for (const std::string& argument : arguments) {
    const std::string name = argument.substr(0, name_length(argument, ports));
    if (inputs.contains(name)) fail<UsageError>("--input: '{}' is given twice", name);
    inputs[name] = read_npy(argument.substr(name.size() + 1));
  }
  return inputs;
}

TaskOptions task_options(const ModelArguments& model, const Network& network, const Settings& settings,
                         const std::vector<std::string>& inputs) {
  return {.settings = settings, .inputs = read_inputs(inputs, network.inputs()), .model = model.options};
}

void make_up_inputs(const std::vector<Port>& ports, std::size_t memory_limit, std::map<std::string, Tensor>& inputs) {
  const MemoryLimit limit(memory_limit);
  for (const Port& port : ports) {
    if (!inputs.contains(port.name)) inputs[port.name] = make_input(port);
  }
}

}  // namespace tercel::cli
