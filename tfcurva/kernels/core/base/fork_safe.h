// A mutex that a forked child finds unlocked. The thread that held it in the parent does not exist there.
// What it guards must be usable, or be made again, wherever that thread stopped.
#pragma once
#include <pthread.h>

#include <memory>
#include <mutex>
#include <unordered_set>

namespace tfcurva {

template <class Mutex>
class ForkSafe : public Mutex {
 public:
  ForkSafe() {
    std::lock_guard lock(All().mutex);
    All().members.insert(this);
  }
  ~ForkSafe() {
    std::lock_guard lock(All().mutex);
    All().members.erase(this);
  }

 private:
  struct Instances {
    std::mutex mutex;
    std::unordered_set<Mutex*> members;
  };

  static Instances& All() {
    static Instances* const all = [] {
      auto* instances = new Instances;
      pthread_atfork([] { All().mutex.lock(); }, [] { All().mutex.unlock(); },
                     [] {
                       for (Mutex* member : All().members) std::construct_at(member);
                       All().mutex.unlock();
                     });
      return instances;
    }();
    return *all;
  }
};

}  // namespace tfcurva
