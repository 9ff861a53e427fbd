#include <algorithm>

#include "base/float_mode.h"
#include "base/function_ref.h"
#include "formats/read.h"
#include "formats/saved.h"
#include "runtime/network_state.h"

namespace tercel {
namespace {

std::shared_ptr<const Network::State> make_state(SourceModel source) {
  auto state = std::make_shared<Network::State>();
  for (size_t index = 0; index < source.inputs.size(); ++index) {
    if (source.graph.constants[source.graph.inputs[index]].index() == 0) state->inputs.push_back(source.inputs[index]);
  }
  state->source = std::make_shared<SourceModel>(std::move(source));
  with_context([&] { infer_outputs(*state); }, "{}", state->source->name);
  return state;
}

void apply(Edit::Kind kind, const PortEdit& edit, Network::State& state) {
  const auto& [name, shape, conversion] = edit;
  SourceModel& source = *state.source;
  switch (kind) {
    case Edit::Kind::reshape: {
      require_argument(std::ranges::all_of(shape, [](int64_t dim) { return dim >= kDynamic; }),
                       "input '{}' cannot have the shape {}", name, shape);
      const size_t index = find_port(state.inputs, name, "input");
      state.inputs[index] = reshaped(source.inputs[index], shape);  // A size that is opened again gets its name back.
      return;
    }
    case Edit::Kind::convert_inputs: {
      const size_t index = find_port(state.inputs, name, "input");
      return convert_input(source, index, conversion, state.inputs[index]);
    }
    case Edit::Kind::convert_outputs: {
      const size_t index = find_port(state.outputs, name, "output");
      return convert_output(source, index, conversion, state.outputs[index]);
    }
    case Edit::Kind::add_outputs: return add_output(source, name);
  }
}

std::shared_ptr<const Network::State> edited(const Network::State& before, const Edit& edit) {
  const StandardFloatMode mode;
  const bool reshapes = edit.kind == Edit::Kind::reshape;
  const auto state = reshapes ? std::make_shared<Network::State>(before) : before.detached();
  const auto change = [&] {
    for (const PortEdit& port : edit.ports) apply(edit.kind, port, *state);
    if (!reshapes) finish(state->source->graph);
    infer_outputs(*state);
    if (reshapes) refuse_accidental_batch(*state);
  };
  with_context(change, "{}", state->source->name);
  return state;
}

Edit converting(Edit::Kind kind, const std::map<std::string, Conversion>& conversions) {
  Edit edit{kind};
  for (const auto& [name, conversion] : conversions) edit.ports.push_back({.name = name, .conversion = conversion});
  return edit;
}

}  // namespace

/// How a network came to be, which is what `save` writes.
struct Network::History {
  std::shared_ptr<const Original> original;
  std::vector<Edit> edits;

  static Network begin(FunctionRef<Reading()> read) {
    const StandardFloatMode mode;
    Reading reading = read();
    Network network;
    network.state_ = make_state(std::move(reading.source));
    network.history_ = std::make_shared<History>(History{std::make_shared<Original>(std::move(reading.original))});
    for (Edit& edit : reading.edits) add(std::move(edit), network);
    return network;
  }

  static void add(Edit edit, Network& network) {
    if (edit.ports.empty()) return;
    auto state = edited(*network.state_, edit);
    auto history = std::make_shared<History>(*network.history_);
    append_edit(std::move(edit), history->edits);
    network.state_ = std::move(state);
    network.history_ = std::move(history);
  }
};

std::string describe(const Port& port) {
  if (!port.shape) return fmt::format("{}[...]", port.dtype);
  std::string dims;
  for (const int64_t dim : *port.shape) {
    dims += (dims.empty() ? "" : ",") + (dim == kDynamic ? "?" : std::to_string(dim));
  }
  return fmt::format("{}[{}]", port.dtype, dims);
}

Network Network::from_file(const std::filesystem::path& path) { return from_file(path, {}); }

Network Network::from_file(const std::filesystem::path& path, const std::filesystem::path& weights) {
  return from_file(path, weights, {});
}

Network Network::from_file(const std::filesystem::path& path, const std::filesystem::path& weights,
                           const Operators& operators) {
  return History::begin([&] { return read_model(path, weights, operators); });
}

Network Network::from_ir(std::span<const std::byte> xml, std::span<const std::byte> weights) {
  return from_ir(xml, weights, {});
}

Network Network::from_ir(std::span<const std::byte> xml, std::span<const std::byte> weights,
                         const Operators& operators) {
  return History::begin([&] { return read_ir_model(xml, weights, operators); });
}

Network Network::from_memory(std::span<const std::byte> onnx, const std::filesystem::path& data_folder) {
  return from_memory(onnx, data_folder, {});
}

Network Network::from_memory(std::span<const std::byte> onnx, const std::filesystem::path& data_folder,
                             const Operators& operators) {
  return History::begin([&] { return read_model(onnx, data_folder, operators); });
}

const std::string& Network::name() const { return state_->source->graph_name; }

const std::vector<Port>& Network::inputs() const { return state_->inputs; }

const std::vector<Port>& Network::outputs() const { return state_->outputs; }

const std::map<std::string, std::string>& Network::metadata() const { return state_->source->metadata; }

const FileInfo& Network::file_info() const { return state_->source->file_info; }

std::span<const Port> Network::overridable_inputs() const {
  return std::span(state_->source->inputs).subspan(state_->inputs.size());
}

void Network::check_nodes() const {
  if (state_->malformed_node) with_context([&] { throw Error(*state_->malformed_node); }, "{}", state_->source->name);
}

void Network::reshape(const std::map<std::string, Shape>& shapes) {
  Edit edit{Edit::Kind::reshape};
  for (const auto& [name, shape] : shapes) edit.ports.push_back({name, shape});
  History::add(std::move(edit), *this);
}

void Network::fix_sizes(const std::map<std::string, int64_t>& sizes) {
  std::map<std::string, Shape> shapes;
  for (const Port& input : inputs()) {
    for (int axis = 0; axis < std::ssize(input.symbols); ++axis) {
      const auto size = sizes.find(input.symbols[axis]);
      if (size == sizes.end() || size->first.empty()) continue;
      shapes.try_emplace(input.name, *input.shape).first->second[axis] = size->second;
    }
  }
  reshape(shapes);
}

void Network::convert_inputs(const std::map<std::string, Conversion>& conversions) {
  History::add(converting(Edit::Kind::convert_inputs, conversions), *this);
}

void Network::convert_outputs(const std::map<std::string, Conversion>& conversions) {
  History::add(converting(Edit::Kind::convert_outputs, conversions), *this);
}

void Network::add_outputs(const std::vector<std::string>& tensors) {
  Edit edit{Edit::Kind::add_outputs};
  for (const std::string& name : tensors) edit.ports.push_back({name});
  History::add(std::move(edit), *this);
}

void Network::add_metadata(const std::map<std::string, std::string>& entries) {
  const auto state = state_->detached();
  for (const auto& [key, text] : entries) state->source->metadata[key] = text;
  state_ = state;
}

void Network::save(const std::filesystem::path& path) const {
  with_context([&] { write_saved({*history_->original, history_->edits, metadata()}, path); }, "{}", path.native());
}

std::shared_ptr<const Network::State> Network::snapshot() && {
  history_.reset();
  const std::shared_ptr<const State> state = std::move(state_);
  // With a source of its own, a model need not keep the original weights for as long as it lives.
  const bool is_shared = state.use_count() > 1 || state->source.use_count() > 1;
  return is_shared && state->static_input_types() ? state->detached() : state;
}

}  // namespace tercel
