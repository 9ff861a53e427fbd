#include "devices/cuda/layers/builder.h"

#include <algorithm>

#include "devices/cuda/layers/maps.h"
#include "graph/build.h"

namespace tercel::cuda {
namespace {

class ListedLayer final : public Layer {
 public:
  ListedLayer(Traits traits, std::vector<Slot> slots, std::vector<std::variant<Launch, Call>> work)
      : traits_(std::move(traits)), slots_(std::move(slots)), work_(std::move(work)) {}

  Traits traits() const override { return traits_; }

  void enqueue(Queue& queue, const Addresses& addresses) const override {
    const auto bind = [&](Address& address) {
      if (address.buffer < 0) return;
      address.base = base_of(slots_[address.buffer], addresses) + address.offset * size_of(address.dtype);
    };
    for (std::variant<Launch, Call> item : work_) {
      if (auto* launch = std::get_if<Launch>(&item)) {
        std::visit([&](auto& kernel) { kernel.addresses(bind); }, launch->kernel);
        queue.launch(*launch);
      } else {
        Call& call = std::get<Call>(item);
        call.addresses(bind);
        queue.call(*call.routine, {call.x.base, call.weights.base, call.bias.base, call.residual.base, call.result.base,
                                   call.workspace.base});
      }
    }
  }

 private:
  static std::byte* base_of(const Slot& slot, const Addresses& addresses) {
    switch (slot.kind) {
      case Slot::Kind::operand: return addresses.operands[slot.place];
      case Slot::Kind::result: return addresses.result;
      case Slot::Kind::scratch: return addresses.scratch + slot.place;
      case Slot::Kind::fault: break;
    }
    return reinterpret_cast<std::byte*>(addresses.fault);
  }

  Traits traits_;
  std::vector<Slot> slots_;
  std::vector<std::variant<Launch, Call>> work_;
};

}  // namespace

bool is_viewable(const Value& value) {
  const bool is_movement = value.as<Transpose>() || value.as<Slice>() || value.as<Broadcast>();
  return !value.is_constant() && (value.as<Reshape>() || (is_movement && role_of(value) != Fusion::Role::none));
}

std::optional<View> moved(const View& source, const Value& value) {
  if (value.as<Reshape>()) return source.reshaped(value.shape());
  if (const auto* op = value.as<Transpose>()) return source.transposed(op->order);
  return value.as<Slice>() ? source.sliced(*value.as<Slice>()) : source.broadcast(value.shape());
}

Builder::Builder(LayerSite& site) : site_(site), slots_{{Slot::Kind::result, graph()[group().result()].dtype()}} {}

View Builder::add_slot(const Slot& slot, const Shape& shape) {
  slots_.push_back(slot);
  return View::dense(static_cast<int>(slots_.size()) - 1, shape);
}

// What a layer reads has to be computed, so the planner hears of a value only when its address is taken.
View Builder::stored(Graph::Id id) {
  const Value& value = graph()[id];
  const auto known = std::ranges::find(slots_, id, &Slot::value);
  if (known != slots_.end()) return View::dense(static_cast<int>(known - slots_.begin()), value.shape());
  return add_slot({Slot::Kind::operand, value.dtype(), Slot::kUnread, id}, value.shape());
}

View Builder::view(Graph::Id id) {
  const Value& value = graph()[id];
  return is_viewable(value) ? moved(view(graph().operands(id)[0]), value).value_or(stored(id)) : stored(id);
}

bool Builder::can_view(Graph::Id id) const { return is_viewable(graph()[id]) || site_.can_be_stored(id); }

View Builder::coalesced(Graph::Id id) {
  const View strided = view(id);
  return needs_tiles(strided, View::dense(0, strided.shape)) ? stored(id) : strided;
}

View Builder::dense(Graph::Id id) {
  const View strided = view(id);
  return strided.is_dense() ? View{strided.buffer, strided.offset, strided.shape, dense_strides(strided.shape)}
                            : stored(id);
}

View Builder::constant(const Value& value) {
  return add_slot({Slot::Kind::operand, value.dtype(), static_cast<size_t>(site_.read(value))}, value.shape());
}

View Builder::transposed(Graph::Id id, const Dims& order) {
  const Value wanted = transpose(graph()[id], order);
  if (wanted.is_constant()) return constant(wanted);
  const View target = scratch(wanted.type());
  copy(*this, view(id).transposed(order), target);
  return target;
}

View Builder::scratch(const TensorType& type) {
  const size_t place = traits_.scratch_bytes;
  traits_.scratch_bytes += round_up(type.byte_size(), kAlignment);
  return add_slot({Slot::Kind::scratch, type.dtype, place}, type.shape);
}

View Builder::staging() { return head().dtype() == dtype(result()) ? result() : scratch(head().type()); }

Address Builder::address(const View& view) {
  Slot& slot = slots_[view.buffer];
  if (slot.place == Slot::kUnread) slot.place = site_.read(slot.value);
  return {.buffer = view.buffer, .offset = static_cast<int>(view.offset), .dtype = slot.dtype};
}

Address Builder::fault(std::string_view message) {
  traits_.fault = message;
  return address(add_slot({Slot::Kind::fault, DType::i32}, {}));
}

std::unique_ptr<const Layer> Builder::finish(std::string name, double flops) {
  for (std::string_view separator = name.empty() ? "" : " + "; const Graph::Id step : group().steps) {
    name.append(separator).append(name_of(graph()[step].op()));
    separator = ", ";
  }
  traits_.kernel = std::move(name);
  traits_.flops = flops;
  return std::make_unique<ListedLayer>(std::move(traits_), std::move(slots_), std::move(work_));
}

}  // namespace tercel::cuda
