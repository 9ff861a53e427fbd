// Changing, saving and loading a network.

#include <fstream>
#include <protozero/pbf_writer.hpp>

#include "base/elements.h"
#include "errors.h"
#include "formats/checksum.h"
#include "formats/file.h"
#include "tercel/tercel.h"
#include "toy_network.h"

namespace tercel {
namespace {

using protozero::pbf_writer;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;
using testing::Property;

constexpr int kWeights = 20'000;  // Enough for their pages to be given back.

std::span<const std::byte> bytes_of(std::string_view text) { return std::as_bytes(std::span(text)); }

/// y = relu(x + bias), for `x` of [1,2,3] and a bias of 10, 20, 30.
Network small_ir() {
  constexpr std::string_view kXml = R"(<net name="small" version="11"><layers>
    <layer id="0" name="x" type="Parameter" version="opset1"><data shape="1,2,3" element_type="f32"/>
      <output><port id="0"/></output></layer>
    <layer id="1" name="bias" type="Const" version="opset1"><data shape="3" element_type="f32" offset="4" size="12"/>
      <output><port id="0"/></output></layer>
    <layer id="2" name="add" type="Add" version="opset1">
      <input><port id="0"/><port id="1"/></input><output><port id="2" names="sum"/></output></layer>
    <layer id="3" name="y" type="ReLU" version="opset1">
      <input><port id="0"/></input><output><port id="1"/></output></layer>
    <layer id="4" name="result" type="Result" version="opset1"><input><port id="0"/></input></layer>
    </layers><edges>
    <edge from-layer="0" from-port="0" to-layer="2" to-port="0"/>
    <edge from-layer="1" from-port="0" to-layer="2" to-port="1"/>
    <edge from-layer="2" from-port="2" to-layer="3" to-port="0"/>
    <edge from-layer="3" from-port="1" to-layer="4" to-port="0"/></edges></net>)";
  const std::array<float, 4> weights{0, 10, 20, 30};
  return Network::from_ir(bytes_of(kXml), std::as_bytes(std::span(weights)));
}

/// y = -(x + w), where w counts up from 0. The length of the graph's name decides how `w` is aligned.
std::string adder(const std::string& name, const char* external_file = nullptr) {
  std::vector<float> weights(kWeights);
  for (int i = 0; i < kWeights; ++i) weights[i] = static_cast<float>(i);
  const std::string_view raw(reinterpret_cast<const char*>(weights.data()), weights.size() * sizeof(float));
  std::string bytes;
  pbf_writer model(bytes);
  model.add_int64(1, 8);
  pbf_writer(model, 8).add_int64(2, 13);
  {
    pbf_writer graph(model, 7);
    graph.add_string(2, name);
    for (const auto& [op, inputs, output] : {std::tuple{"Add", "xw", "sum"}, {"Neg", "s", "y"}}) {
      pbf_writer node(graph, 1);
      for (const char input : std::string_view(inputs)) node.add_string(1, input == 's' ? "sum" : std::string{input});
      node.add_string(2, output);
      node.add_string(4, op);
    }
    {
      pbf_writer tensor(graph, 5);
      tensor.add_int64(1, kWeights);
      tensor.add_int64(2, 1);
      tensor.add_string(8, "w");
      if (external_file == nullptr) {
        tensor.add_bytes(9, raw.data(), raw.size());
      } else {
        std::ofstream(std::filesystem::path(testing::TempDir()) / external_file, std::ios::binary) << raw;
        tensor.add_int64(14, 1);
        pbf_writer entry(tensor, 13);
        entry.add_string(1, "location");
        entry.add_string(2, external_file);
      }
    }
    pbf_writer(graph, 12).add_string(1, "y");
    pbf_writer input(graph, 11);
    input.add_string(1, "x");
    pbf_writer type(input, 2);
    pbf_writer tensor_type(type, 1);
    tensor_type.add_int64(1, 1);
    pbf_writer shape(tensor_type, 2);
    pbf_writer(shape, 1).add_int64(1, 1);
  }
  return bytes;
}

template <class T>
std::vector<double> run(const Network& network, const std::vector<T>& x, size_t output = 0) {
  return to_vector<double>(Model(network).run({{"x", to_tensor(x, *network.inputs()[0].shape)}})[output]);
}

/// What `save` writes.
std::string saved(const Network& network) {
  const std::string path = testing::TempDir() + testing::UnitTest::GetInstance()->current_test_info()->name();
  network.save(path);
  std::string bytes(as_text(File(path).read_all()));
  std::filesystem::remove(path);
  return bytes;
}

/// The network itself, and what comes of saving and loading it.
std::array<Network, 2> before_and_after_saving(const Network& network) {
  return {network, Network::from_memory(bytes_of(saved(network)))};
}

TEST(Network, KeepsWhatOnnxSaysOfItself) {
  std::string graph =
      toy::graph({{"x", toy::f32, {{2}}}, {"w", toy::f32, {{kDynamic}}}}, {{"Add", {"x", "w"}, {"y"}}}, {{"y"}}) +
      toy::weight("w", to_tensor(std::vector<float>{1, 2}, {2}));
  pbf_writer(graph).add_string(10, "Of the graph");
  std::string bytes = toy::model(graph);
  EXPECT_EQ(Network::from_memory(bytes_of(bytes)).file_info().version, std::nullopt);
  pbf_writer model(bytes);
  model.add_string(2, "maker");
  model.add_string(4, "org.example");
  model.add_int64(5, 7);
  model.add_string(6, "Of the model");
  Network edited = Network::from_memory(bytes_of(bytes));
  edited.convert_inputs({{"x", {.dtype = DType::u8}}});

  const auto networks = before_and_after_saving(edited);
  EXPECT_EQ(networks[0].file_info().format, FileFormat::onnx);
  EXPECT_EQ(networks[1].file_info().format, FileFormat::saved);
  for (const Network& network : networks) {
    EXPECT_THAT(network.file_info(),
                FieldsAre(testing::_, "maker", "org.example", 7, "Of the model", "Of the graph", ""));
    EXPECT_EQ(Model(network).file_info().producer, "maker");
    EXPECT_THAT(network.overridable_inputs(),
                ElementsAre(FieldsAre("w", DType::f32, Shape{kDynamic}, ElementsAre("n"), nullptr)));
  }
}

TEST(Network, SymbolsFollowTheirAxes) {
  const std::vector<int64_t> dims{kDynamic, 2, 3};
  Network edited = toy::network(toy::graph({{"x", toy::f32, dims}}, {{"Neg", {"x"}, {"y"}}}, {{"y", toy::f32, dims}}));
  edited.convert_inputs({{"x", {.order = {1, 2, 0}}}});
  edited.convert_outputs({{"y", {.order = {2, 0, 1}}}});
  edited.fix_sizes({{"n", 5}, {"", 9}, {"absent", 9}});
  for (Network network : before_and_after_saving(edited)) {
    EXPECT_EQ(describe(network.inputs()[0]), "f32[2,3,5]");
    EXPECT_EQ(describe(network.outputs()[0]), "f32[3,5,2]");
    EXPECT_THAT(network.outputs()[0].symbols, ElementsAre("", "", ""));
    network.reshape({{"x", {2, 3, kDynamic}}});
    EXPECT_THAT(network.inputs()[0].symbols, ElementsAre("", "", "n"));
    EXPECT_THAT(network.outputs()[0].symbols, ElementsAre("", "n", ""));
  }
}

TEST(Network, KeepsWhatIrSaysOfItsPorts) {
  constexpr std::string_view kXml = R"(<net version="11"><layers>
    <layer id="0" name="same" type="Parameter" version="opset1"><data shape="1..8,?,3" element_type="f32"/>
      <rt_info><attribute name="old_api_map_order" value="1, 2, 0"/>
        <attribute name="old_api_map_element_type" value="u8"/></rt_info>
      <output><port id="0" names="x,y\,z"><rt_info><attribute name="layout" layout="[N,W,C]"/></rt_info></port></output>
    </layer>
    <layer id="1" name="same" type="ReLU" version="opset1">
      <input><port id="0"/></input><output><port id="1"/></output></layer>
    <layer id="2" name="result" type="Result" version="opset1" output_names="out"><input><port id="0"/></input></layer>
    </layers><edges>
    <edge from-layer="0" from-port="0" to-layer="1" to-port="0"/>
    <edge from-layer="1" from-port="1" to-layer="2" to-port="0"/></edges></net>)";
  EXPECT_EQ(guess_format(bytes_of(kXml)), FileFormat::ir);
  Network edited = Network::from_ir(bytes_of(kXml), {});
  edited.convert_inputs({{"x", {.order = {0, 2, 1}}}});
  edited.reshape({{"x", {1, 3, 4}}});
  edited.convert_outputs({{"out", {.dtype = DType::f16}}});
  edited.add_outputs({"x"});
  for (const Network& network : before_and_after_saving(edited)) {
    EXPECT_THAT(*network.inputs()[0].details, FieldsAre("same", ElementsAre("x", "y,z"), "[N,W,C]",
                                                        Shape{8, kDynamic, 3}, Conversion{DType::u8, {2, 0, 1}}));
    EXPECT_THAT(*network.outputs()[0].details, FieldsAre("same", ElementsAre("out"), "", Shape(), Conversion()));
    EXPECT_EQ(network.outputs()[1].details, nullptr);
    EXPECT_EQ(network.file_info().repeated_layer_name, "same");
  }
}

TEST(Network, TellsACustomOperatorWhatIsDeclared) {
  std::string graph = toy::graph({{"x", toy::u8, {{kDynamic, 2}}}},
                                 {{"Own", {"x"}, {"inner", "other"}}, {"Neg", {"inner"}, {"y"}}}, {{"y"}});
  std::string inner = toy::graph({{"inner", toy::i64}}, {}, {});
  inner[0] = 13 << 3 | 2;                    // From `input` to `value_info`.
  pbf_writer(inner).add_string(13, "\xff");  // A damaged one is passed over.
  decltype(NodeInfo::declared) declared;
  Operators operators;
  operators.add(
      {"", "Own"}, [](KernelContext&) {},
      [&](const NodeInfo& node, InputSpecs) {
        declared = node.declared;
        return OutputSpecs();
      });
  toy::network(graph + inner, operators);
  EXPECT_THAT(declared, ElementsAre(FieldsAre("inner", FieldsAre(DType::i64, std::nullopt, ElementsAre())),
                                    FieldsAre("x", FieldsAre(DType::u8, Shape{kDynamic, 2}, ElementsAre("n", "")))));
}

TEST(Network, AnErrorsReasonComesWithItsContext) {
  const auto fault = [](ErrorCode code, ErrorReason reason) {
    return testing::Throws<Error>(testing::AllOf(Property(&Error::code, code), Property(&Error::reason, reason),
                                                 Property(&Error::what, HasSubstr("model in memory: "))));
  };
  const auto pool = [](int64_t batch) {
    return toy::network(toy::graph({{"x", toy::f32, {{batch, 1, 4, 4}}}}, {{"MaxPool", {"x"}, {"y"}}}, {{"y"}}));
  };
  const auto ir = [](std::string_view xml) { return [=] { Network::from_ir(bytes_of(xml), {}); }; };
  const Network open = pool(kDynamic);
  EXPECT_THAT([&] { pool(1); }, fault(ErrorCode::invalid_model, ErrorReason::malformed_node));
  EXPECT_THAT([&] { open.check_nodes(); }, fault(ErrorCode::invalid_model, ErrorReason::malformed_node));
  EXPECT_THAT(ir(""), fault(ErrorCode::invalid_model, ErrorReason::empty_file));
  EXPECT_THAT(ir("<net version='7'/>"), fault(ErrorCode::unsupported, ErrorReason::not_a_model));
  EXPECT_THAT(ir("<net version='11'><lay"), fault(ErrorCode::invalid_model, ErrorReason::damaged_file));
  EXPECT_THAT(ir("<net version='11'/>"), fault(ErrorCode::invalid_model, ErrorReason::other));
}

TEST(Network, ConvertsPorts) {
  const Network plain = small_ir();
  Network network = plain;
  network.convert_inputs({{"x", {.dtype = DType::u8, .order = {2, 0, 1}, .subtract = 2, .divide = 0.5}}});
  network.convert_outputs({{"y", {.dtype = DType::f16, .order = {1, 2, 0}}}});
  EXPECT_EQ(describe(network.inputs()[0]), "u8[3,1,2]");
  EXPECT_EQ(describe(network.outputs()[0]), "f16[2,3,1]");
  EXPECT_THAT(run<std::uint8_t>(network, {0, 3, 1, 4, 2, 5}), ElementsAre(6, 18, 30, 12, 24, 36));
  EXPECT_EQ(describe(plain.inputs()[0]), "f32[1,2,3]");

  network.reshape({{"x", {3, 1, 5}}});
  EXPECT_EQ(describe(network.outputs()[0]), "f16[5,3,1]");
}

TEST(Network, RoundsAndSaturatesOrWraps) {
  const std::vector<float> x{-5.5, -14.5, 270, -10, 0.75, 0};
  const auto converted = [&](std::initializer_list<Conversion> steps) {
    Network network = small_ir();
    for (const Conversion& step : steps) network.convert_outputs({{"y", step}});
    return run(network, x);
  };
  EXPECT_THAT(converted({{.dtype = DType::u8}}), ElementsAre(4, 6, 255, 0, 21, 30));
  EXPECT_THAT(converted({{.dtype = DType::u8, .wraps = true}}), ElementsAre(4, 5, 44, 0, 20, 30));
  const Conversion to_signed{.dtype = DType::i64, .subtract = 160};
  EXPECT_THAT(converted({to_signed, {.dtype = DType::i8}}), ElementsAre(-128, -128, 127, -128, -128, -128));
  EXPECT_THAT(converted({to_signed, {.dtype = DType::u64}}), ElementsAre(0, 0, 140, 0, 0, 0));
  EXPECT_THAT(converted({{.dtype = DType::u64}, {.dtype = DType::i8}}), ElementsAre(4, 6, 127, 0, 21, 30));
}

TEST(Network, AChangeThatFailsChangesNothing) {
  Network network = small_ir();
  const auto refusal = [&](const char* name, const Conversion& conversion) {
    return message_of(ErrorCode::invalid_argument, [&] { network.convert_inputs({{name, conversion}}); });
  };
  EXPECT_THAT(refusal("y", {}), HasSubstr("there is no input 'y'"));
  EXPECT_THAT(refusal("x", {.order = {1, 0}}), HasSubstr("[1,0] is not an order of the axes of 'x'"));
  EXPECT_THAT(refusal("x", {.order = {0, 1, 7}}), HasSubstr("not an order"));
  EXPECT_THAT(refusal("x", {.dtype = DType::u8, .divide = 0}), HasSubstr("divide it by 0"));
  EXPECT_THAT(message_of(ErrorCode::invalid_argument, [&] { network.add_outputs({"sum", "z"}); }),
              HasSubstr("there is no tensor 'z'"));
  EXPECT_EQ(saved(network), saved(small_ir()));
}

TEST(Network, AddsOutputs) {
  Network network = small_ir();
  network.add_outputs({"sum", "add", "y"});
  ASSERT_EQ(network.outputs().size(), 3);
  EXPECT_EQ(describe(network.outputs()[2]), "f32[1,2,3]");
  EXPECT_THAT(run<float>(network, {-11, 0, 0, 1, 1, 1}, 1), ElementsAre(-1, 20, 30, 11, 21, 31));

  network = Network::from_memory(bytes_of(adder("")));
  network.add_outputs({"sum"});
  EXPECT_EQ(run<float>(network, {1}, 1).back(), kWeights);
}

TEST(Network, WeightsInMemoryMustSuffice) {
  constexpr std::string_view kXml = R"(<net version="10"><layers><layer id="0" type="Const">
    <data shape="2" element_type="u8" offset="3" size="2"/><output><port id="0"/></output></layer>
    <layer id="1" type="Result"><input><port id="0"/></input></layer></layers>
    <edges><edge from-layer="0" from-port="0" to-layer="1" to-port="0"/></edges></net>)";
  EXPECT_THAT(message_of(ErrorCode::invalid_model, [&] { Network::from_ir(bytes_of(kXml), bytes_of("1234")); }),
              HasSubstr("it has 4 bytes, but 2 are needed at offset 3"));
}

TEST(SavedNetwork, KeepsEveryChange) {
  Network network = small_ir();
  network.reshape({{"x", {1, 1, 3}}});
  network.add_outputs({"sum"});
  network.convert_inputs({{"x", {.dtype = DType::i16, .order = {2, 0, 1}, .subtract = 2, .divide = 0.25}}});
  network.convert_outputs({{"sum", {.dtype = DType::u8, .wraps = true}}});
  network.add_metadata({{"labels", "a\nb"}});
  const std::string bytes = saved(network);
  const Network loaded = Network::from_memory(bytes_of(bytes));
  EXPECT_EQ(loaded.name(), "small");
  EXPECT_EQ(loaded.metadata(), network.metadata());
  EXPECT_THAT(run<std::int16_t>(loaded, {-1, 2, 3}, 1), ElementsAre(254, 20, 34));
  EXPECT_EQ(saved(loaded), bytes);
}

TEST(SavedNetwork, DoesNotGrowWithEachReshape) {
  Network network = small_ir();
  network.reshape({{"x", {1, 9, 3}}});
  const std::string once = saved(network);
  for (int rows = 1; rows <= 9; ++rows) network.reshape({{"x", {1, rows, 3}}});
  EXPECT_EQ(saved(network), once);
}

TEST(SavedNetwork, HoldsTheOnnxFileAsItWasAfterAModelHasPackedIt) {
  for (const char* name : {"", "a", "ab", "abc"}) {
    const std::string original = adder(name);
    const Network network = Network::from_memory(bytes_of(original));
    EXPECT_EQ(run<float>(network, {1}).back(), -kWeights);
    const std::string bytes = saved(network);
    EXPECT_TRUE(bytes.ends_with(original));
    EXPECT_EQ(run<float>(Network::from_memory(bytes_of(bytes)), {1})[kWeights / 2], -kWeights / 2 - 1);
  }
}

TEST(SavedNetwork, HoldsExternalWeights) {
  const std::string bytes = saved(Network::from_memory(bytes_of(adder("", "saved-weights")), testing::TempDir()));
  ASSERT_TRUE(std::filesystem::remove(testing::TempDir() + "saved-weights"));
  EXPECT_EQ(run<float>(Network::from_memory(bytes_of(bytes)), {1}).back(), -kWeights);
}

TEST(SavedNetwork, AnyDamageIsNoticed) {
  const std::string bytes = saved(small_ir());
  for (size_t at = 0; at < bytes.size(); at += at < 64 ? 1 : 37) {
    std::string changed = bytes;
    changed[at] ^= 4;
    EXPECT_THROW(Network::from_memory(bytes_of(changed)), Error) << at;
    EXPECT_THROW(Network::from_memory(bytes_of(bytes).first(at)), Error) << at;
  }
  std::string newer = bytes;
  newer[8] = 2;
  EXPECT_THAT(message_of(ErrorCode::unsupported, [&] { Network::from_memory(bytes_of(newer)); }),
              HasSubstr("saved in format 2"));
}

TEST(SavedNetwork, NamesAPathThatCannotBeWritten) {
  const std::string folder = testing::TempDir();
  EXPECT_THAT(message_of(ErrorCode::io, [&] { small_ir().save(folder + "no/such"); }),
              HasSubstr("no/such: cannot write: No such file or directory"));
  EXPECT_THAT(message_of(ErrorCode::io, [&] { small_ir().save(folder); }), HasSubstr("not a regular file"));
}

TEST(Checksum, IsZlibs) {
  EXPECT_EQ(crc32("123456789"), 0xCBF43926);
  EXPECT_EQ(crc32("The quick brown fox jumps over the lazy dog"), 0x414FA339);
  EXPECT_EQ(crc32("he quick brown fox jumps over the lazy dog", crc32("T")), 0x414FA339);
}

}  // namespace
}  // namespace tercel
