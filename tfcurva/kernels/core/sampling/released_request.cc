#include "core/sampling/released_request.h"

#include <iomanip>

#include "core/base/error.h"

namespace tfcurva {
namespace {

// A field of a record, or a list of them.
std::string Word(const char* name, const auto& value) { return Concat(" ", name, " ", std::quoted(Concat(value))); }

std::string Words(const char* name, const std::vector<int64_t>& values) {
  std::string words;
  for (const int64_t value : values) words += Word(name, value);
  return words;
}

std::string ArrayRecord(const std::string& name, const char* holds, size_t hop = 0) {
  return Concat("array", Word("name", name), Word("holds", holds), Word("hop", hop), " ;\n");
}

std::string HopRecords(const Record& hop, size_t number, bool is_blocks, bool has_weights) {
  std::string text = Concat("hop", Word("rule", is_blocks ? "uniform" : "with_replacement"), " ;\ndraw",
                            Word("fanout", hop.Text("fanout")), Words("relation", hop.Integers("edge_type")), " ;\n");
  if (!is_blocks) return text;
  text += ArrayRecord(Concat("offsets_", number), "offsets", number);
  text += ArrayRecord(Concat("neighbors_", number), "neighbors", number);
  if (has_weights) text += ArrayRecord(Concat("weights_", number), "weights", number);
  return text;
}

std::string FeatureRecords(const Record& feature, bool starts_output) {
  const std::string& output = feature.Text("output");
  const bool is_label = output == "labels";
  const std::string read = Concat("read", Word("name", output), Word("dtype", NameOf(ReleasedOutputType(output))),
                                  Word("items", is_label ? "seeds" : "vertices"), " ;\n");
  return Concat(starts_output ? read : "", "part", Word("holds", is_label ? "label" : "values"),
                Word("field", feature.Text("name")), Word("width", feature.Text("width")), " ;\n");
}

}  // namespace

bool IsReleasedRequest(const std::vector<Record>& records) {
  return !records.empty() && records[0].kind() == "request";
}

std::string TranslateRequest(const std::vector<Record>& records) {
  const Record& head = records[0];
  const std::string& layout = head.Text("layout");
  const bool is_blocks = layout == "blocks", has_weights = head.Integer("edge_weights");
  std::string text = Concat("batch", Word("layout", layout), Word("keep_seed_shape", head.Text("keep_seed_shape")));
  text += R"( ; read name "ids" dtype "int64" items "vertices" ; part holds "id" width "1" ; )";
  if (layout == "sparse") text += ArrayRecord("indices", "tree_rows");
  if (is_blocks) text += ArrayRecord("batch_ids", "seed_ids") + ArrayRecord("seed_rows", "seed_rows");
  if (!is_blocks && has_weights) text += ArrayRecord("edge_weight", "tree_weights");

  size_t hops = 0;
  std::string last_output;
  for (const Record& record : records) {
    if (record.kind() == "hop") {
      text += HopRecords(record, hops++, is_blocks, has_weights);
    } else if (record.kind() == "negatives") {
      text += Concat("negatives", Word("count", record.Text("negative_num")),
                     Words("vertex_type", record.Integers("vertex_type")), " ;\n");
    } else if (record.kind() == "feature") {
      text += FeatureRecords(record, record.Text("output") != last_output);
      last_output = record.Text("output");
    }
  }
  return text;
}

DType ReleasedOutputType(const std::string& output) {
  if (output == "sparse") return DType::kInt64;
  return output == "doubles" ? DType::kFloat64 : DType::kFloat32;
}

}  // namespace tfcurva
