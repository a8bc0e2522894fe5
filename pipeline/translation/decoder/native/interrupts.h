// Lets the caller stop a long search.
#pragma once

#include <cstdint>
#include <functional>

namespace shardtune {

class Interrupts {
 public:
  // Loops report their steps, each of which takes up to about a microsecond.
  void count(int64_t steps = 1) {
    if ((steps_left_ -= steps) < 0) poll();
  }

  std::function<void()> check;  // called some milliseconds apart; throws to stop the search

 private:
  static constexpr int64_t kSteps = 100'000;
  [[gnu::noinline]] void poll() {
    steps_left_ = kSteps;
    if (check) check();
  }

  int64_t steps_left_ = kSteps;
};

}  // namespace shardtune
