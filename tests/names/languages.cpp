// Functions whose symbols are hard to read. The tests look at the file, and do not run it.
#include <coroutine>

volatile int sink;

struct Job {
  struct promise_type {
    static Job get_return_object() { return {}; }
    static std::suspend_never initial_suspend() { return {}; }
    static std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() {}
  };
};

namespace shop {

// NOLINTBEGIN(readability-static-accessed-through-instance): the compiler's own calls of the
// promise.
[[gnu::noinline]] Job take_order(int count) {
  co_await std::suspend_always{};
  sink = count;
}
// NOLINTEND(readability-static-accessed-through-instance)

template <typename... Messages>
struct Router {
  [[gnu::noinline]] static void dispatch() { sink = sizeof...(Messages); }
};

template <int Number>
struct AMessageThatHasAVeryLongName;
// A symbol spells each of these out.
#define TEN(n)                                                                            \
  Tag<n##0>, Tag<n##1>, Tag<n##2>, Tag<n##3>, Tag<n##4>, Tag<n##5>, Tag<n##6>, Tag<n##7>, \
      Tag<n##8>, Tag<n##9>
#define HUNDRED(n)                                                                        \
  TEN(n##0), TEN(n##1), TEN(n##2), TEN(n##3), TEN(n##4), TEN(n##5), TEN(n##6), TEN(n##7), \
      TEN(n##8), TEN(n##9)
template <int Number>
using Tag = AMessageThatHasAVeryLongName<Number>;

// A symbol refers back to a type that it repeats, so it stays short while the name doubles.
template <typename T>
using Twice = Router<T, T>;
template <typename T>
using Sixteen = Twice<Twice<Twice<Twice<T>>>>;
template <typename T>
[[gnu::noinline]] void expand(T*) {
  sink = 2;
}

}  // namespace shop

int main() {
  using namespace shop;
  take_order(1);
  Router<HUNDRED(1), HUNDRED(2)>::dispatch();
  expand<Sixteen<Sixteen<Twice<Twice<int>>>>>(nullptr);
}
