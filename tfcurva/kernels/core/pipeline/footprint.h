// What one batch costs, measured on a probe, because a bound on what a batch might draw can be many times what it does.
#pragma once
#include "core/sampling/batch.h"

namespace tfcurva {

// The buffer through which a batch's rows of one column go to their spill, by the bytes of its list.
uint64_t ChunkBytesFor(uint64_t list_bytes);

// In bytes, unless named otherwise. Each has a margin for batches that are a little larger than the probe.
struct Footprint {
  static Footprint Of(const BatchMaker& maker, const Seeds& probe);
  // Raises each amount to at least the other's.
  void Cover(const Footprint& other);

  double batch = 0;
  double sampling = 0;  // Held for it while its window is sampled.
  double lists = 0;     // Held for it while rows are dealt.
  double chunks = 0;    // Its buffers on the way to the spills.
  double holding = 0;   // Held for it while it is pooled, unless the store is in memory.
  double structure = 0;
  double missed = 0;  // Rows that are not pinned.
  double stored = 0;  // Those and the pinned ones.
  double num_seeds = 0;
  double num_vertices = 0;
  double num_draws = 0;  // In its largest hop.
  double num_direct_requests = 0;
};

}  // namespace tfcurva
