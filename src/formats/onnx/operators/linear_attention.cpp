// LinearAttention. Each token rewrites a matrix, which no core operator does, so it runs between two stages.

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/elements.h"
#include "base/memory_budget.h"
#include "formats/onnx/operators/arguments.h"
#include "formats/onnx/operators/families.h"

namespace tercel::onnx {
namespace {

/// An input of shape [batch, tokens, heads * size], or none.
class Heads {
 public:
  Heads() = default;
  Heads(const Tensor& tensor, const Shape& leading, int64_t heads) : heads_(heads) {
    const Shape& shape = tensor.shape();
    require(
        shape.rank() == 3 && subrange(shape, 0, 2) == leading && heads >= 1 && shape[2] > 0 && shape[2] % heads == 0,
        "{} does not have {} heads for each of {} tokens", type_of(tensor), heads, leading);
    size_ = shape[2] / heads;
    numbers_ = to_vector<float>(tensor);
  }

  explicit operator bool() const { return size_ > 0; }
  int64_t size() const { return size_; }

  /// `head` is one of `heads`, runs of which share each of the input's own.
  std::span<const float> at(int64_t token, int64_t head, int64_t heads) const {
    return std::span(numbers_).subspan((token * heads_ + head / (heads / heads_)) * size_, size_);
  }

 private:
  int64_t heads_ = 0;
  int64_t size_ = 0;
  std::vector<float> numbers_;
};

/// `result` = `factor` times `vector` times `matrix`.
void project(std::span<const float> vector, std::span<const float> matrix, float factor, std::span<float> result) {
  std::ranges::fill(result, 0.0F);
  for (size_t i = 0; i < vector.size(); ++i) {
    for (size_t j = 0; j < result.size(); ++j) result[j] += vector[i] * matrix[i * result.size() + j];
  }
  for (float& element : result) element *= factor;
}

struct Problem {
  Shape leading;
  int64_t state_heads = 0;
  int64_t output_heads = 0;
  Heads queries;
  Heads keys;
  Heads values;
  Heads decays;
  Heads rates;

  void update(int64_t token, int64_t head, std::span<float> state) const {
    const auto own = [&](const Heads& input) { return input.at(token, head, state_heads); };
    const std::span key = own(keys);
    const std::span value = own(values);
    for (size_t i = 0; decays && i < key.size(); ++i) {
      const float kept = std::exp(own(decays)[i % decays.size()]);
      for (float& element : state.subspan(i * value.size(), value.size())) element *= kept;
    }
    std::vector<float> change(value.size());
    if (rates) project(key, state, -1, change);
    const float rate = rates ? own(rates)[0] : 1;
    for (size_t i = 0; i < key.size(); ++i) {
      for (size_t j = 0; j < value.size(); ++j) state[i * value.size() + j] += key[i] * (rate * (value[j] + change[j]));
    }
  }
};

Problem problem_of(const HostCall& call) {
  const int64_t query_heads = call.node.get<int64_t>("q_num_heads");
  const int64_t key_heads = call.node.get<int64_t>("kv_num_heads");
  const int64_t value_heads = call.node.get<int64_t>("v_num_heads", 0);
  require(key_heads >= 1 && query_heads % key_heads == 0 &&
              (value_heads == 0 || (query_heads == key_heads && value_heads % key_heads == 0)),
          "{} query, {} key and {} value heads do not go together", query_heads, key_heads, value_heads);
  const auto shape_of = [&](size_t index) { return with_rank(call.tensor(index).shape(), 3); };
  Problem problem{subrange(shape_of(0), 0, 2), value_heads == 0 ? key_heads : value_heads,
                  std::max(query_heads, value_heads)};
  const auto heads = [&](size_t index, int64_t count) { return Heads(call.tensor(index), problem.leading, count); };
  problem.queries = heads(0, query_heads);
  problem.keys = heads(1, key_heads);
  problem.values = heads(2, problem.state_heads);
  const auto [gated, delta] = choice<std::pair<bool, bool>>(
      call.node, "update_rule",
      {{"gated_delta", {true, true}}, {"gated", {true, false}}, {"delta", {false, true}}, {"linear", {false, false}}});
  if (gated) problem.decays = heads(4, problem.state_heads);
  if (delta) problem.rates = heads(5, shape_of(5)[2] == 1 ? 1 : problem.state_heads);
  require(problem.queries.size() == problem.keys.size() && problem.rates.size() <= 1 &&
              (problem.decays.size() <= 1 || problem.decays.size() == problem.keys.size()),
          "the queries, the decay or beta do not suit keys of size {}", problem.keys.size());
  return problem;
}

std::vector<Datum> execute_linear_attention(const HostCall& call) {
  const Problem problem = problem_of(call);
  const int64_t batch = problem.leading[0];
  const int64_t tokens = problem.leading[1];
  const int64_t width = problem.values.size();
  const Shape state_shape{batch, problem.state_heads, problem.keys.size(), width};
  require(!call.has_input(3) || call.tensor(3).shape() == state_shape, "the state should have shape {}", state_shape);
  require_room(state_shape.elements(), sizeof(float));
  std::vector state = call.has_input(3) ? to_vector<float>(call.tensor(3)) : std::vector<float>(state_shape.elements());
  const double given_scale = call.node.get<double>("scale", 0);
  const auto scale = static_cast<float>(given_scale != 0 ? given_scale : 1 / std::sqrt(problem.keys.size()));

  const bool wants_history = call.node.outputs.size() > 2 && call.node.outputs[2] != kNoEdge;
  const Tensor history(DType::f32, joined({batch, wants_history ? tokens : 0}, subrange(state_shape, 1, 4)));
  const Tensor y(DType::f32, {batch, tokens, Shape{problem.output_heads, width}.elements()});
  const int64_t area = problem.keys.size() * width;
  for (int64_t token = 0; token < batch * tokens; ++token) {
    const std::span own =
        std::span(state).subspan(token / tokens * problem.state_heads * area, problem.state_heads * area);
    for (int64_t head = 0; head < problem.state_heads; ++head)
      problem.update(token, head, own.subspan(head * area, area));
    for (int64_t head = 0; head < problem.output_heads; ++head) {
      project(problem.queries.at(token, head, problem.output_heads),
              own.subspan(head / (problem.output_heads / problem.state_heads) * area, area), scale,
              y.values<float>().subspan((token * problem.output_heads + head) * width, width));
    }
    if (wants_history) std::ranges::copy(own, &history.values<float>()[token * own.size()]);
  }
  const DType state_type = call.tensor(call.has_input(3) ? 3 : 0).dtype();
  return {converted(y, call.tensor(0).dtype()), converted(to_tensor(state, state_shape), state_type),
          converted(history, state_type)};
}

}  // namespace

void add_linear_attention(OperatorTable& table) { table.add("LinearAttention", {}, execute_linear_attention); }

}  // namespace tercel::onnx
