#include "quantize/calibration.h"

#include "base/processor.h"
#include "formats/onnx/upgrade.h"

namespace tercel::quantize {
namespace {

constexpr int64_t kWorthStoring = 4096;

/// The time that a group's codes save, in multiplications of f32. The figures are for AVX2, where integers gain least,
/// so that a file is the same wherever it is made.
double gain_of(const CodeGroup& group, const Shapes& shapes) {
  constexpr double kSavedOfProduct = 0.55;
  constexpr double kSavedOfWinograd = 0.15;
  constexpr double kFewestPixels = 4;  // Fetching a weight takes as long as using it this often.
  constexpr double kSavedOfElement = 4;
  double gain = 0;
  for (const Product* product : group.products) {
    if (product->is_depthwise()) continue;
    const Shape& image = shapes.at(product->node->op == "ConvTranspose" ? product->input() : product->output());
    const double pixels = static_cast<double>(image.elements()) / static_cast<double>(image[product->axis]);
    const bool is_winograd = product->rows.size == 3 && product->columns.size == 3 && product->columns.stride == 1;
    gain += static_cast<double>(product->weights.elements()) *
            std::max(pixels * (is_winograd ? kSavedOfWinograd : kSavedOfProduct), kFewestPixels);
  }
  for (const CodeGroup::Member& member : group.members)
    gain += member.channels.empty() ? 0 : kSavedOfElement * static_cast<double>(shapes.at(member.name).elements());
  return gain;
}

/// With dynamic shapes, OpenVINO 2026.5 misreads factors that follow an integer convolution of one pixel.
bool may_be_equalized(const CodeGroup& group, std::span<const Product> products, const Shapes& shapes) {
  return std::ranges::none_of(products, [&](const Product& product) {
    const Shape& shape = shapes.at(product.output());
    return product.node->op == "Conv" && subrange(shape, 2, shape.rank()).elements() == 1 &&
           std::ranges::count(group.members, product.activated, &CodeGroup::Member::name) > 0;
  });
}

}  // namespace

Calibration::Calibration(Document document, const Tensors& sample, const ModelOptions& options)
    : document_(std::move(document)),
      shapes_(find_shapes(document_, sample, options)),
      threads_(options.threads == 0 ? usable_cores() : options.threads) {
  if (onnx::upgrade(document_, shapes_)) shapes_ = find_shapes(document_, sample, options);
  const GraphIndex index(document_.graph());
  products_ = find_products(document_, index, shapes_, options);
  if (products_.empty()) {
    fail(ErrorCode::unsupported,
         "there is nothing to quantise: outside its functions and subgraphs, the model has no convolution or matrix "
         "product with f32 weights");
  }
  groups_ = find_code_groups({document_, index, shapes_, sample, options}, products_);

  Names watched;
  for (const Product& product : products_) {
    watched.push_back(product.input());
    moments_.emplace_back(product);
  }
  for (const CodeGroup& group : groups_) {
    for (const CodeGroup::Member& member : group.members) {
      if (!member.is_source) continue;
      sources_.push_back(&member);
      ranges_.try_emplace(watched.emplace_back(member.name));
    }
  }
  probe_.emplace(document_, watched, options);
}

void Calibration::add(const Tensors& sample) {
  const Tensors seen = probe_.value()(sample);
  for (const auto& [name, tensor] : seen) {
    require_argument(tensor.shape().rank() == shapes_.at(name).rank(),
                     "tensor '{}' is {}, but was {} for the first sample", name, tensor.shape(), shapes_.at(name));
  }
  Team(threads_).for_each(std::ssize(products_) + std::ssize(sources_), [&](int64_t task, int /*member*/) {
    if (task < std::ssize(products_)) return moments_[task].add(seen.at(std::string(products_[task].input())));
    const CodeGroup::Member& source = *sources_[task - products_.size()];
    ranges_.at(source.name).add(seen.at(std::string(source.name)), source.axis);
  });
  ++samples_;
}

std::optional<GroupScheme> Calibration::scheme_for(const CodeGroup& group, Team& team) {
  std::vector<Range> ranges;
  for (const CodeGroup::Member& member : group.members) {
    if (member.is_source) std::ranges::copy(ranges_.at(member.name).ranges(), std::back_inserter(ranges));
  }
  if (std::ssize(ranges) != group.channels) return std::nullopt;
  if (!may_be_equalized(group, products_, shapes_)) ranges.assign(ranges.size(), widest_of(ranges));
  std::vector<const RunningMoments*> moments;
  moments.reserve(group.products.size());
  for (const Product* product : group.products) moments.push_back(&moments_[product - products_.data()]);

  GroupScheme scheme{&group, choose_steps(group, ranges, moments), {}, {}, gain_of(group, shapes_)};
  for (size_t index = 0; index < moments.size(); ++index) {
    const Product& product = *group.products[index];
    const std::vector<float> factors = scheme.steps.factors_for(group.member(product.input()));
    scheme.weights.push_back(round_weights(product, factors, scheme.steps.unit, *moments[index], team));
    std::optional<RoundedWeights>& stored = scheme.stored_weights.emplace_back();
    if (product.weights.elements() < kWorthStoring) continue;
    const std::vector ones(factors.size(), 1.0F);
    stored = factors == ones ? scheme.weights.back()
                             : round_weights(product, ones, scheme.steps.unit, *moments[index], team);
  }
  return scheme;
}

std::vector<GroupScheme> Calibration::finish(Progress progress) {
  probe_.reset();
  Team team(threads_);
  team.for_each(std::ssize(moments_), [&](int64_t index, int /*member*/) { moments_[index].finish(); });
  std::vector<GroupScheme> schemes;
  for (size_t index = 0; index < groups_.size(); ++index) {
    if (std::optional<GroupScheme> scheme = scheme_for(groups_[index], team)) schemes.push_back(*std::move(scheme));
    progress(share_done(index + 1, groups_.size()));
  }
  moments_.clear();
  return schemes;
}

}  // namespace tercel::quantize
