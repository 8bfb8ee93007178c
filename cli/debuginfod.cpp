#include "debuginfod.hpp"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <unistd.h>

#include <charconv>
#include <filesystem>
#include <optional>

#include "analysis/text.hpp"
#include "base/environment.hpp"

namespace fiberscope {
namespace {

using DownloadClock = std::chrono::steady_clock;

// For all downloads together. Zero means no limit, as it does to the library.
std::chrono::seconds download_limit() {
  const std::string text = environment_variable("DEBUGINFOD_MAXTIME");
  unsigned seconds = 30;  // Enough for the C and C++ libraries' files at 1 MB/s.
  std::from_chars(text.data(), text.data() + text.size(), seconds);
  return std::chrono::seconds(seconds);
}

// libdebuginfod notes a miss as an empty file, and then does not ask again for ten minutes. Before
// release 0.189 it does that also for a download that its caller gave up.
void forget_miss(const std::string& build_id, const char* kind) {
  const std::string home = environment_variable("HOME");
  for (const std::string& cache :
       {environment_variable(DEBUGINFOD_CACHE_PATH_ENV_VAR), home + "/.debuginfod_client_cache",
        environment_variable("XDG_CACHE_HOME") + "/debuginfod_client",
        home + "/.cache/debuginfod_client"}) {
    const std::string note = fmt::format("{}/{}/{}", cache, to_hex(build_id), kind);
    if (std::error_code error; std::filesystem::file_size(note, error) == 0) unlink(note.c_str());
  }
}

// The library is loaded only when it is wanted. With libcurl it brings thirty others, which would
// slow the start of every command.
class DebuginfodClient {
 public:
  using Show = std::function<void(const std::string&)>;

  static DebuginfodClient& shared() {
    static DebuginfodClient client;
    return client;
  }

  std::string fetch(DebugServer::Kind kind, const std::string& build_id, const Show& show) {
    const std::lock_guard lock(mutex_);
    const auto [known, is_new] = paths_.try_emplace({kind, build_id});
    if (is_new && connect()) known->second = download(kind, build_id, show);
    return known->second;
  }

  std::string trouble() {
    const std::lock_guard lock(mutex_);
    return trouble_;
  }

 private:
  template <typename Function>
  Function* function(const char* name) const {
    return reinterpret_cast<Function*>(dlsym(library_, name));
  }

  bool connect() {
    if (client_ != nullptr) return true;
    library_ = dlopen("libdebuginfod.so.1", RTLD_LAZY);
    if (library_ != nullptr) client_ = function<decltype(debuginfod_begin)>("debuginfod_begin")();
    if (client_ == nullptr) {
      trouble_ = "DEBUGINFOD_URLS is set, but libdebuginfod.so.1 cannot be loaded";
      return false;
    }
    function<decltype(debuginfod_set_progressfn)>("debuginfod_set_progressfn")(
        client_, [](debuginfod_client*, long done, long total) {
          return shared().goes_on(done, total) ? 0 : 1;
        });
    return true;
  }

  // The library calls this at least once a second. Without a total, `done` is no count of bytes.
  bool goes_on(long done, long total) {
    const auto bytes = [](long count) { return format_bytes(static_cast<std::uint64_t>(count)); };
    if (show_ != nullptr)
      (*show_)(total > 0 ? fmt::format(", {} of {}", bytes(done), bytes(total)) : "");
    gave_up_ = limit_.count() != 0 && spent_ + (DownloadClock::now() - began_) >= limit_;
    return !gave_up_;
  }

  // A file in the library's cache is found even after the time has run out.
  std::string download(DebugServer::Kind kind, const std::string& build_id, const Show& show) {
    const char* name = kind == DebugServer::Kind::kDebugFile ? "debuginfo" : "executable";
    const auto find = function<decltype(debuginfod_find_debuginfo)>(
        fmt::format("debuginfod_find_{}", name).c_str());
    show_ = &show;
    gave_up_ = false;
    began_ = DownloadClock::now();
    char* path = nullptr;
    const int result = find(client_, reinterpret_cast<const unsigned char*>(build_id.data()),
                            static_cast<int>(build_id.size()), &path);
    spent_ += DownloadClock::now() - began_;
    show_ = nullptr;
    if (result >= 0) {
      close(result);
      return std::unique_ptr<char, void (*)(void*)>(path, std::free).get();
    }
    if (gave_up_) forget_miss(build_id, name);
    if (gave_up_ || (result == -ETIME && limit_.count() != 0 && spent_ >= limit_)) {
      trouble_ = fmt::format(
          "downloads were given up after {} s; set DEBUGINFOD_MAXTIME to allow more seconds",
          limit_.count());
    } else if (result != -ENOENT && trouble_.empty()) {
      trouble_ =
          "a download from DEBUGINFOD_URLS failed: " + std::generic_category().message(-result);
    }
    return {};
  }

  std::mutex mutex_;
  void* library_ = nullptr;
  debuginfod_client* client_ = nullptr;
  std::map<std::pair<DebugServer::Kind, std::string>, std::string> paths_;  // Empty for a miss.
  std::string trouble_;
  std::chrono::seconds limit_ = download_limit();
  DownloadClock::duration spent_{};
  // Of the download in progress.
  DownloadClock::time_point began_;
  const Show* show_ = nullptr;
  bool gave_up_ = false;
};

class ShownDownloads final : public DebugServer {
 public:
  explicit ShownDownloads(Progress* progress) : progress_(progress) {}

  std::string fetch(Kind kind, const std::string& build_id, const std::string& module) override {
    std::optional<Progress> own;
    std::optional<std::string> step_before;
    std::string path =
        DebuginfodClient::shared().fetch(kind, build_id, [&](const std::string& part) {
          if (progress_ == nullptr && !own) own.emplace();
          Progress& progress = own ? *own : *progress_;
          if (!step_before) step_before = progress.step();
          progress.begin(fmt::format("downloading names for {}{}", base_name(module), part));
        });
    if (progress_ != nullptr && step_before) progress_->begin(*step_before);
    return path;
  }

  [[nodiscard]] std::string trouble() const override {
    return DebuginfodClient::shared().trouble();
  }

 private:
  Progress* progress_;
};

}  // namespace

std::unique_ptr<DebugServer> debuginfod_from_environment(Progress* progress) {
  const std::string servers = environment_variable(DEBUGINFOD_URLS_ENV_VAR);
  if (servers.find_first_not_of(' ') == std::string::npos) return nullptr;
  return std::make_unique<ShownDownloads>(progress);
}

}  // namespace fiberscope
