#include "analysis/plumbing.hpp"

#include <algorithm>
#include <initializer_list>

namespace fiberscope {
namespace {

using Words = std::initializer_list<std::string_view>;

bool starts_with_any(std::string_view name, Words prefixes) {
  return std::ranges::any_of(prefixes, [&](auto prefix) { return name.starts_with(prefix); });
}

bool is_one_of(std::string_view name, Words names) {
  return std::ranges::find(names, name) != names.end();
}

bool switches_contexts(std::string_view name) {
  return is_one_of(name, {"make_fcontext", "jump_fcontext", "ontop_fcontext", "swapcontext",
                          "__start_context"}) ||
         starts_with_any(name, {
                                   "boost::context::",
                                   "boost::coroutines::detail::",
                                   "boost::coroutines2::detail::pull_coroutine::control_block",
                                   "boost::coroutines2::detail::push_coroutine::control_block",
                                   "boost::fibers::context::",
                                   "boost::fibers::scheduler::suspend",
                                   "boost::fibers::scheduler::yield",
                                   "boost::fibers::scheduler::wait_until",
                                   "fiberscope::",
                                   "fiberscope_",
                                   "__wrap_",
                               });
}

bool passes_a_call_on(std::string_view name) {
  return is_one_of(name, {"_start", "start_thread", "clone", "clone3", "__clone", "__clone3",
                          "execute_native_thread_routine", "std::invoke", "std::apply"}) ||
         starts_with_any(name, {
                                   "boost::asio::detail::coro_entry_point",
                                   "boost::asio::detail::spawn_helper",
                                   "boost::fibers::detail::task_object",
                                   "boost::fibers::dispatcher_context",
                                   "boost::fibers::packaged_task::operator()",
                                   "boost::fibers::worker_context",
                                   "std::__apply",
                                   "std::__invoke",
                                   "std::_Bind",
                                   "std::_Function_handler",
                                   "std::function::operator()",
                                   "std::thread::_Invoker",
                                   "std::thread::_State_impl",
                                   "__libc_start_",
                               });
}

}  // namespace

Role role_of_function(std::string_view short_name) {
  if (switches_contexts(short_name) || passes_a_call_on(short_name)) return Role::kPlumbing;
  if (starts_with_any(short_name, {"boost::fibers::", "boost::this_fiber::", "boost::coroutines::",
                                   "boost::coroutines2::", "boost::asio::"})) {
    return Role::kScheduler;
  }
  if (is_one_of(short_name, {"futex_wait", "futex_wake", "lll_mutex_lock_optimized"}) ||
      starts_with_any(short_name, {"__futex_", "__GI___futex_", "__lll_lock_", "__GI___lll_lock_",
                                   "__pthread_cond_wait_common", "___pthread_cond_"})) {
    return Role::kInternal;
  }
  const bool reserved = short_name.starts_with("std::") &&
                        short_name.find("::_", short_name.starts_with("std::__cxx11::") ? 5 : 0) !=
                            std::string_view::npos;
  return reserved || starts_with_any(short_name, {"__gnu_cxx::", "__gthread_"}) ? Role::kHelper
                                                                                : Role::kPlain;
}

bool acts_for_caller(std::string_view short_name) {
  return starts_with_any(short_name,
                         {"operator new", "std::", "__gnu_cxx::", "fiberscope::", "fiberscope_"});
}

bool is_profilers_own(std::string_view file) { return file.starts_with("libfiberscope"); }

Role role_of_module(std::string_view file) {
  if (is_profilers_own(file) || starts_with_any(file, {"libboost_context.", "libboost_fiber."})) {
    return Role::kPlumbing;
  }
  return starts_with_any(file, {"libc.so", "libstdc++.so"}) ? Role::kStartup : Role::kPlain;
}

}  // namespace fiberscope
