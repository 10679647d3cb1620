// For each source, the targets that are worth ranking, and a row of figures for each such pair. Thread safe.
#pragma once
#include "core/base/ragged.h"
#include "core/summaries/pair_walk.h"

namespace tfcurva {

struct ShortlistCall {
  std::span<const int64_t> sources;             // -1 for one that the graph lacks, whose edges are `history`.
  std::span<const Time> times;                  // Each sees only the edges before its own.
  Ragged given, left_out;                       // For each source. What is given is listed in any case.
  Ragged popular;                               // Lists for all sources, best first.
  std::span<const bool> is_candidate;           // By position.
  size_t count;                                 // How many each figure and each popular list may add.
  std::vector<PastEdge> history, history_back;  // Oldest first.
};

struct Shortlists {
  std::vector<int64_t> offsets = {0}, targets;  // Each list ascends.
  std::vector<float> figures;
};

class Shortlister {
 public:
  // The graph's two relations are the same edges, by their sources and by their targets.
  Shortlister(std::shared_ptr<Graph> graph, bool joins_equals, double span);
  Shortlister(const Shortlister&) = delete;

  static std::vector<std::string> Names();
  Shortlists Run(const ShortlistCall& call) const;
  // All targets that each source has before its time, without figures.
  Shortlists Known(std::span<const int64_t> sources, std::span<const Time> times) const;

 private:
  void Add(const ShortlistCall& call, size_t index, PairWalk& walk, Shortlists& lists) const;
  void CheckVertices(std::span<const int64_t> vertices) const;

  const std::shared_ptr<Graph> graph_;
  const Evidence evidence_;
};

}  // namespace tfcurva
