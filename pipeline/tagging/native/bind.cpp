#include "pipeline/native/bindings.h"
#include "pipeline/tagging/native/encoder.h"
#include "pipeline/tagging/native/learner.h"

namespace shardtune {
namespace {

using namespace tagging;

constexpr size_t kPadding = 8;

// An array that is changed in place, so it must not be a converted copy.
template <class Number>
Number* in_place(py::handle given, size_t size) {
  if (given.is_none()) return nullptr;
  if (!py::array_t<Number, py::array::c_style>::check_(given) || py::len(given) != size)
    throw std::invalid_argument("an array has the wrong type or size");
  return static_cast<Number*>(py::reinterpret_borrow<py::array>(given).mutable_data());
}

Span<int32_t> words_of(Text records) { return {reinterpret_cast<const int32_t*>(records.data()), records.size() / 4}; }

Features features_of(int32_t states, const py::dict& tables) {
  return {states, stored_records<int32_t>(tables, "starts"), stored_records<int32_t>(tables, "targets"),
          stored_records<float>(tables, "units")};
}

// A learner, with the arrays that it works on.
struct HeldLearner : Learner {
  HeldLearner(int32_t states, py::dict tables, py::array weights, Array<uint8_t> allowed)
      : Learner(features_of(states, tables), in_place<float>(weights, py::len(tables["targets"]) + kPadding),
                view(allowed)),
        tables(tables),
        weights(weights) {}

  StepRule rule(const py::tuple& given) const {
    auto array = [&](size_t place) { return in_place<float>(given[place], weights.size()); };
    const StepRule rule{
        Optimizer(given[0].cast<int>()), given[1].cast<float>(), given[2].cast<float>(), array(3), array(4), array(5)};
    if ((rule.optimizer != Optimizer::kSgd && !rule.gradient) ||
        (rule.optimizer == Optimizer::kAdaDelta && !rule.update))
      throw std::invalid_argument("the optimizer lacks its state");
    return rule;
  }
  py::dict tables;
  py::array weights;
};

// Writes the tokens of sklearn-crfsuite as CRFsuite's lines.
class ItemWriter {
 public:
  void add(Text label, py::handle item) {
    out.append(label);
    if (!add_all(item, 0))
      throw BadInput("a token must be a dict or a list of attributes, but is " + quote(std::string(py::repr(item))));
    out.push_back('\n');
  }
  std::string out;

 private:
  static constexpr int kDeepest = 32;

  static bool is_text(py::handle value) { return PyUnicode_Check(value.ptr()) || PyBytes_Check(value.ptr()); }
  void extend_name(py::handle text) {
    if (!is_text(text))
      throw BadInput("an attribute's name must be a string, but is " + quote(std::string(py::repr(text))));
    name_.append(text.cast<Text>());
  }
  void write(double value) {
    if (!(std::abs(value) <= 1e15)) throw BadInput("the value of " + quote(name_) + " is not a number within ±1e15");
    if (value == 0) return;
    out.push_back('\t');
    append_attribute(name_, out);
    if (value != 1 || name_.empty()) append_number(out.append(1, ':'), value);
  }
  // Returns false if `item` is no collection.
  bool add_all(py::handle item, int depth) {
    const size_t prefix = name_.size();
    if (depth > kDeepest) throw BadInput("the attributes of a token are nested without end");
    if (PyDict_Check(item.ptr())) {
      for (auto [key, value] : py::reinterpret_borrow<py::dict>(item)) {
        extend_name(key);
        add_value(value, depth);
        name_.resize(prefix);
      }
    } else if (py::hasattr(item, "items")) {
      return add_all(py::dict(py::reinterpret_borrow<py::object>(item)), depth);
    } else if (PyAnySet_Check(item.ptr())) {  // its order would depend on hashes
      return add_all(py::module_::import("builtins").attr("sorted")(item, py::arg("key") = py::type::of(py::str())),
                     depth);
    } else if (!is_text(item) && py::isinstance<py::iterable>(item)) {
      for (py::handle name : item) {
        extend_name(name);
        write(1);
        name_.resize(prefix);
      }
    } else {
      return false;
    }
    return true;
  }
  void add_value(py::handle value, int depth) {
    if (is_text(value)) {
      name_.push_back(':');
      extend_name(value);
      return write(1);
    }
    if (PyNumber_Check(value.ptr()) && !PySequence_Check(value.ptr())) return write(value.cast<double>());
    name_.push_back(':');
    if (!add_all(value, depth + 1))
      throw BadInput("the value of " + quote(name_.substr(0, name_.size() - 1)) + " is " +
                     std::string(py::repr(value)) + ", but must be a string, a number, a list or a dict");
  }

  std::string name_;
};

void bind_text(py::module_& module) {
  py::class_<Passage>(module, "Passage")
      .def(py::init([](std::string text, std::string file, int64_t line, int format, size_t columns, size_t label,
                       bool tabs) {
             return std::make_unique<Passage>(std::move(text), file, line, Form{Format(format), columns, label, tabs});
           }),
           WithoutGil())
      .def_property_readonly("starts", [](const Passage& passage) { return to_array(passage.starts); })
      .def_property_readonly("lines", [](const Passage& passage) { return to_array(passage.lines); })
      .def("column", [](const Passage& passage, size_t index) { return to_bytes(passage.column(index)); })
      .def("normalized",
           [](const Passage& passage) {
             std::vector<int32_t> sizes;
             const py::bytes text = to_bytes(passage.normalized(sizes));
             return py::make_tuple(text, to_array(sizes));
           })
      .def("relabelled", [](const Passage& passage, const std::vector<std::string>& names, Array<int32_t> labels,
                            Array<double> probabilities) {
        return to_bytes(passage.relabelled(names, view(labels), view(probabilities)));
      });

  using Cells = std::vector<std::pair<int, size_t>>;
  py::class_<Encoder>(module, "TokenEncoder")
      .def(py::init([](const std::vector<std::pair<size_t, int>>& given_sources,
                       const std::vector<std::pair<std::vector<std::string>, Cells>>& given_templates) {
        std::vector<Source> sources;
        std::vector<Template> templates;
        for (auto [column, characters] : given_sources) sources.push_back({column, characters});
        for (auto& [texts, cells] : given_templates) {
          templates.push_back({texts, {}});
          for (auto [offset, source] : cells) templates.back().cells.push_back({offset, source});
        }
        return Encoder(sources, templates);
      }))
      .def("encode", [](const Encoder& encoder, const Passage& passage, const std::vector<std::string>& columns,
                        Array<int32_t> gold, NameTable& attributes) {
        const Encoded out = without_gil([&] { return encoder.encode(passage, columns, view(gold), attributes); });
        return py::make_tuple(py::bytes(reinterpret_cast<const char*>(out.words.data()), 4 * out.words.size()),
                              to_array(out.sizes));
      });

  module.def("crfsuite_lines", [](const py::list& items, const std::vector<std::string>& labels) {
    ItemWriter writer;
    for (size_t token = 0; token < items.size(); ++token) writer.add(labels.at(token), items[token]);
    return to_bytes(writer.out);
  });
}

void bind_features(py::module_& module) {
  py::class_<Census>(module, "FeatureCensus")
      .def(py::init<int32_t, bool>())
      .def(
          "count",
          [](Census& census, Text records, int32_t attributes) { census.count(words_of(records), attributes); },
          WithoutGil())
      .def("add",
           [](Census& census, Array<int32_t> attributes, Array<int32_t> targets) {
             for (py::ssize_t i = 0; i < attributes.size(); ++i) census.add(attributes.at(i), targets.at(i));
           })
      .def("rows", [](const Census& census, double growth, size_t least) {
        std::vector<int32_t> starts, targets;
        census.make_rows(growth, least, starts, targets);
        return py::make_tuple(to_array(starts), to_array(targets), to_array(census.largest_values));
      });
  module.def(
      "tagger_feature_names", [](const py::dict& tables, const std::vector<std::string>& states, Array<int32_t> ids) {
        const Features features = features_of(states.size(), tables);
        const Span<char> attributes = stored_records<char>(tables, "attributes");
        return to_bytes(without_gil(
            [&] { return feature_names(features, {attributes.begin(), attributes.size()}, states, view(ids)); }));
      });
  module.def("split_tagger_features", [](Text names, NameTable& attributes, NameTable& targets) {
    std::vector<int32_t> attribute_ids, target_ids;
    split_feature_names(names, attributes, targets, attribute_ids, target_ids);
    return py::make_tuple(to_array(attribute_ids), to_array(target_ids));
  });
}

void bind_chain(py::module_& module) {
  module.attr("PRODUCT_BLOCK") = kBlock;
  module.def("block_products",
             [](Array<float> first, Array<float> second) { return block_products(view(first), view(second)); });
  module.def("allow_wide_vectors", &allow_wide_vectors);
  py::class_<HeldLearner>(module, "ChainLearner")
      .def(py::init<int32_t, py::dict, py::array, Array<uint8_t>>())
      .def_readonly("steps", &HeldLearner::steps)
      .def("tag",
           [](HeldLearner& learner, Text records, bool with_probabilities) {
             const Tagged out = without_gil([&] { return learner.tag(words_of(records), with_probabilities); });
             return py::make_tuple(to_array(out.states), to_array(out.probabilities));
           })
      .def("add_gradient",
           [](HeldLearner& learner, Text records, py::array sums, bool absolute) {
             int64_t* grains = in_place<int64_t>(sums, learner.weights.size());
             return without_gil([&] { return learner.add_gradient(words_of(records), grains, absolute); });
           })
      .def("learn",
           [](HeldLearner& learner, Text records, bool is_perceptron, std::optional<py::tuple> given, int batch) {
             const StepRule rule = given ? learner.rule(*given) : StepRule{};
             return without_gil(
                 [&] { return learner.learn(words_of(records), is_perceptron, given ? &rule : nullptr, batch); });
           })
      .def("step", [](HeldLearner& learner, const py::tuple& rule) { learner.step(learner.rule(rule)); })
      .def("take_direction",
           [](HeldLearner& learner) {
             const Learner::Direction out = learner.take_direction();
             return py::make_tuple(to_array(out.attributes), to_array(out.amounts), out.sentences);
           })
      .def("add_direction",
           [](HeldLearner& learner, Array<int32_t> attributes, Array<float> amounts, int64_t sentences) {
             learner.add_direction(view(attributes), view(amounts), sentences);
           });
}

}  // namespace

void bind_tagging(py::module_& module) {
  bind_text(module);
  bind_features(module);
  bind_chain(module);
}

}  // namespace shardtune
