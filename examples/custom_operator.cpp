// Runs a model that has the operator acme.Posterize, which rounds each value in [0, 1] to one of a few levels.

#include <tercel/tercel.h>

#include <cmath>
#include <cstdio>

class Posterize : public tercel::Kernel {
 public:
  explicit Posterize(const tercel::NodeInfo& node) : steps_(static_cast<float>(node.get<int64_t>("levels", 2) - 1)) {
    if (node.inputs.size() != 1 || steps_ < 1) throw std::invalid_argument("needs one input, and two levels or more");
  }

  tercel::OutputSpecs infer(tercel::InputSpecs inputs) const override { return {inputs[0].value()}; }

  void run(tercel::KernelContext& context) const override {
    const std::span x = context.input(0).values<const float>();
    const std::span y = context.output(0, tercel::DType::f32, context.input(0).shape()).values<float>();
    context.parallel_for(std::ssize(x), [&](int64_t i) { y[i] = std::rint(x[i] * steps_) / steps_; });
  }

 private:
  float steps_;
};

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("usage: custom_operator MODEL");
  tercel::ModelOptions options;
  options.operators.add<Posterize>({.domain = "acme", .name = "Posterize"});
  const tercel::Model model(argv[1], options);

  const float x[] = {0.1F, 0.4F, 0.6F, 0.9F};
  const auto outputs = model.run({{model.inputs().at(0).name, tercel::Tensor::borrow(x, {4})}});
  for (const float y : outputs[0].values<float>()) std::printf("%g\n", y);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
