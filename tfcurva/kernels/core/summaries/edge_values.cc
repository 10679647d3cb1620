#include "core/summaries/edge_values.h"

#include "core/base/error.h"
#include "core/summaries/row_range.h"

namespace tfcurva {
namespace {

const std::string kMissingFlags = "#missing";

Feature FieldOf(const EdgeType& relation, const VertexType* owner, const std::string& name, uint64_t end) {
  if (owner ? !owner->features.contains(name) : !relation.features.contains(name)) {
    Fail(Fault::kArgument, owner ? owner->name : relation.name, " has no field '", name, "' to summarize.");
  }
  const Feature feature = owner ? owner->features.at(name) : Feature{relation.features.at(name), relation.stored_rows};
  if (end > feature.values->width()) Fail(Fault::kArgument, "The field '", name, "' has no column ", end - 1, ".");
  return feature;
}

// A class or a code may be stored as a float.
int64_t AsCategory(float value) { return std::abs(value) < 0x1p62f ? static_cast<int64_t>(value) : INT64_MIN; }

}  // namespace

EdgeValues::EdgeValues(const Graph& graph, const Graph* labels, const EdgeType& relation, const StepSpec& step,
                       const TotalsLayout& layout)
    : relation_(relation), step_(step), layout_(layout) {
  using Of = StepInput::Of;
  for (size_t number = 0; number < step.inputs.size(); ++number) {
    const StepInput& input = step.inputs[number];
    needs_weights_ |= input.of == Of::kWeight;
    needs_targets_ |= input.of != Of::kWeight && input.of != Of::kEdge;
    if (input.of == Of::kEdge) AddInput(number, nullptr);
    if (input.of != Of::kTarget && input.of != Of::kLabel) continue;
    const Graph* const holder = input.of == Of::kLabel ? labels : &graph;
    if (holder == nullptr) Fail(Fault::kArgument, "The summaries take labels, but none were given.");
    AddInput(number, holder->SelectVertexTypes({&input.vertex_type, 1})[0]);
  }
  for (const Figure& figure : step.figures) {
    needs_times_ |= relation.times && figure.kind > Figure::Kind::kCount && figure.kind < Figure::Kind::kKnown;
  }
}

void EdgeValues::AddInput(size_t number, const VertexType* owner) {
  const StepInput& input = step_.inputs[number];
  const Feature values = FieldOf(relation_, owner, input.field, input.start + input.width);
  if (step_.by_time && values.knows_all_time) {
    Fail(Fault::kArgument, "'", input.field, "' was computed over all time, so no seed with a time may read it.");
  }
  auto field = std::ranges::find_if(
      fields_, [&](const Field& one) { return one.owner == owner && one.values.values == values.values; });
  if (field == fields_.end()) field = fields_.insert(field, {owner, values, {}, {}, input.start, 0});
  field->inputs.push_back(number);
  field->start = std::min(field->start, input.start);
  field->end = std::max(field->end, input.start + input.width);
  if (!input.flag) return;
  field->flags = FieldOf(relation_, owner, kMissingFlags, *input.flag + 1);
  if (field->flags.values->dtype() != DType::kUInt8) field->flags.values->FailCorrupt("its flags are no bytes");
}

bool EdgeValues::HasTargetsInMemory() const {
  return std::ranges::all_of(fields_, [](const Field& one) { return !one.owner || one.values.values->IsResident(); });
}

uint64_t EdgeValues::BytesPerEdge() const {
  uint64_t flags = 0;
  for (const Field& field : fields_) flags = std::max<uint64_t>(flags, field.flags.values ? field.inputs.size() : 0);
  return 72 + flags;  // The piece, its rows in a field, and their list or range.
}

void EdgeValues::Add(const EdgePiece& piece, SegmentTotals& totals) const {
  if (needs_times_) {
    VisitRows(*relation_.times, piece.rows, [&](size_t edge, const char* time) {
      layout_.AddTime(Load<Time>(time), totals.row(piece.totals[edge]));
    });
  }
  std::vector<float> weights;
  if (needs_weights_) {
    weights = relation_.weights ? relation_.weights->Gather<float>(piece.rows) : std::vector(piece.rows.size(), 1.0f);
  }
  for (size_t number = 0; number < step_.inputs.size(); ++number) {
    const StepInput::Of of = step_.inputs[number].of;
    for (size_t edge = 0; of == StepInput::Of::kWeight && edge < weights.size(); ++edge) {
      layout_.AddValues(number, &weights[edge], totals.row(piece.totals[edge]));
    }
    for (size_t edge = 0; of == StepInput::Of::kIdentity && edge < piece.targets.size(); ++edge) {
      const int64_t position = piece.targets[edge];
      layout_.AddCategory(number, {&position, 1}, totals.row(piece.totals[edge]));
    }
  }
  for (const Field& field : fields_) AddField(field, piece, totals);
}

std::vector<uint64_t> EdgeValues::RowsOf(const Field& field, Feature feature, const EdgePiece& piece) const {
  std::vector<uint64_t> rows = field.owner ? piece.targets : piece.rows;
  if (const VertexType* const owner = field.owner) {
    for (uint64_t& row : rows) row = owner->Holds(row) ? row - owner->first : kNoRow;
  }
  if (feature.row_of_vertex) FollowRows(*feature.row_of_vertex, rows, feature.values->rows());
  return rows;
}

std::vector<uint8_t> EdgeValues::ReadFlags(const Field& field, const EdgePiece& piece) const {
  if (field.flags.values == nullptr) return {};
  std::vector<uint8_t> flags(piece.totals.size() * field.inputs.size());
  VisitRows(*field.flags.values, RowsOf(field, field.flags, piece), [&](size_t edge, const char* stored) {
    uint8_t* flag = &flags[edge * field.inputs.size()];
    for (const size_t number : field.inputs) {
      const std::optional<uint64_t>& place = step_.inputs[number].flag;
      *flag++ = place && stored[*place];
    }
  });
  return flags;
}

void EdgeValues::AddField(const Field& field, const EdgePiece& piece, SegmentTotals& totals) const {
  const Column& column = *field.values.values;
  const uint64_t count = field.end - field.start, offset = field.start * SizeOf(column.dtype());
  const bool holds_integers = !IsFloat(column.dtype());
  const Converter to_floats = CachedConverterFor(column.dtype());
  const Converter to_integers = holds_integers ? ConverterFor(column.dtype(), DType::kInt64) : nullptr;
  const std::vector<uint8_t> flags = ReadFlags(field, piece);
  std::vector<float> floats(count);
  std::vector<int64_t> integers(count);

  const bool is_plain = column.dtype() == DType::kFloat32 && !column.rounding();
  VisitRows(column, RowsOf(field, field.values, piece), [&](size_t edge, const char* stored) {
    const float* const values = is_plain ? reinterpret_cast<const float*>(stored + offset) : floats.data();
    if (column.rounding()) {
      column.rounding()->Decode(stored, field.start, count, floats.data());
    } else if (!is_plain) {
      to_floats(stored + offset, reinterpret_cast<char*>(floats.data()), count);
    }
    if (holds_integers) to_integers(stored + offset, reinterpret_cast<char*>(integers.data()), count);
    double* const row = totals.row(piece.totals[edge]);
    for (size_t place = 0; place < field.inputs.size(); ++place) {
      if (!flags.empty() && flags[edge * field.inputs.size() + place]) continue;
      const size_t number = field.inputs[place];
      const StepInput& input = step_.inputs[number];
      const uint64_t at = input.start - field.start;
      if (input.kind != StepInput::Kind::kCategory) {
        layout_.AddValues(number, values + at, row);
        continue;
      }
      if (!holds_integers) std::transform(values + at, values + at + input.width, &integers[at], AsCategory);
      layout_.AddCategory(number, {&integers[at], input.width}, row);
    }
  });
}

}  // namespace tfcurva
