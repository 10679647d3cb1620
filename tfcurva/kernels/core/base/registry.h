// Shares one object among all who name it, for as long as any of them holds it. Thread safe.
#pragma once
#include <map>
#include <memory>
#include <mutex>
#include <string>

namespace tfcurva {

template <class T>
class Registry {
 public:
  // Null if nobody holds an object of that name.
  std::shared_ptr<T> Find(const std::string& name) {
    std::lock_guard lock(mutex_);
    const auto entry = entries_.find(name);
    return entry == entries_.end() ? nullptr : entry->second.lock();
  }

  template <class... Arguments>
  std::shared_ptr<T> FindOrCreate(const std::string& name, const Arguments&... arguments) {
    std::lock_guard lock(mutex_);
    ForgetDropped();
    std::shared_ptr<T> object = entries_[name].lock();
    if (!object) entries_[name] = object = std::make_shared<T>(arguments...);
    return object;
  }

  // Enters objects that were made elsewhere, by name.
  void Add(const std::map<std::string, std::shared_ptr<T>>& objects) {
    std::lock_guard lock(mutex_);
    ForgetDropped();
    entries_.insert(objects.begin(), objects.end());
  }

 private:
  void ForgetDropped() {
    std::erase_if(entries_, [](const auto& entry) { return entry.second.expired(); });
  }

  std::mutex mutex_;
  std::map<std::string, std::weak_ptr<T>> entries_;
};

}  // namespace tfcurva
