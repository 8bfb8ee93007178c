#include "finder.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <map>
#include <random>

#include "../failure.hpp"
#include "cache_filler.hpp"
#include "detach.hpp"
#include "elf/module_cache.hpp"
#include "inspect/switch_finder.hpp"
#include "kept_files.hpp"

namespace fiberscope {
namespace {

class FinderServer {
 public:
  FinderServer(const finder::Contact& contact, KeptFiles& kept, bool fills_cache)
      : contact_(contact), kept_(kept) {
    if (fills_cache) filler_.emplace("");
  }

  void serve(int client) {
    const timeval limit{.tv_sec = 1};
    for (const int option : {SO_SNDTIMEO, SO_RCVTIMEO}) {
      setsockopt(client, SOL_SOCKET, option, &limit, sizeof limit);
    }
    finder::Query query;
    const int file = receive(client, query);
    struct stat status {};
    if (query.key == contact_.key && query.site_bytes == sizeof(SwitchSite) &&
        fstat(file, &status) == 0 && S_ISREG(status.st_mode)) {
      const auto [known, is_new] = answers_.try_emplace(
          {status.st_dev, status.st_ino, status.st_ctim.tv_sec, status.st_ctim.tv_nsec});
      if (is_new) {
        kept_.offer(file);
        if (filler_) filler_->offer(file);
        known->second = answer_for(file, query.machine);
      }
      send(client, known->second.data(), known->second.size(), MSG_NOSIGNAL);
    }
    close(file);
  }

 private:
  // Returns the descriptor that came with it, or -1.
  static int receive(int client, finder::Query& query) {
    int file = -1;
    iovec data{&query, sizeof query};
    alignas(cmsghdr) std::array<char, CMSG_LEN(sizeof file)> control{};
    msghdr message{.msg_iov = &data,
                   .msg_iovlen = 1,
                   .msg_control = control.data(),
                   .msg_controllen = control.size()};
    if (recvmsg(client, &message, 0) < 0) return -1;
    const cmsghdr* rights = CMSG_FIRSTHDR(&message);
    if (rights != nullptr && rights->cmsg_type == SCM_RIGHTS) {
      std::memcpy(&file, CMSG_DATA(rights), sizeof file);
    }
    return file;
  }

  // Empty, which the library takes for a failure, if the file cannot be searched.
  [[nodiscard]] std::string answer_for(int descriptor, std::uint32_t machine) const try {
    const auto file = ElfFile::adopt(dup(descriptor));
    GElf_Ehdr header;
    if (file == nullptr || gelf_getehdr(file->elf(), &header) == nullptr ||
        header.e_machine != machine) {
      return {};
    }
    const auto path = std::filesystem::read_symlink(fmt::format("/proc/self/fd/{}", descriptor));
    const inspect::ExtraTables tables = inspect::extra_tables(*file, path);
    const std::vector<SwitchSite> sites =
        contact_.named.empty() ? inspect::find_switches_cached(*file, tables, cache_folder())
                               : inspect::find_switches(*file, tables, contact_.named);
    const finder::Answer answer{sites.size(), tables.bytes.size(), tables.address};
    std::string bytes;
    for (const auto part :
         {std::span<const std::byte>(std::as_bytes(std::span(&answer, 1))),
          std::as_bytes(std::span(sites)), std::as_bytes(std::span(tables.bytes))}) {
      bytes.append(reinterpret_cast<const char*>(part.data()), part.size());
    }
    return bytes;
  } catch (const std::exception&) {
    return {};
  }

  const finder::Contact& contact_;
  KeptFiles& kept_;
  std::optional<CacheFiller> filler_;
  std::map<std::tuple<dev_t, ino_t, time_t, long>, std::string> answers_;
};

[[noreturn]] void run_finder(const finder::Contact& contact, KeptFiles& kept, bool fills_cache,
                             pid_t command) {
  // A daemon's children load their modules just after their parent has gone.
  constexpr int kLingerMs = 2000;
  FinderServer server(contact, kept, fills_cache);
  // detach() put them there. A byte on the second, the leash, tells the finder to exit.
  std::array<pollfd, 2> watched = {{{3, POLLIN}, {4, POLLIN}}};
  auto& [listener, leash] = watched;
  for (bool is_orphan = false;;) {
    if (poll(watched.data(), watched.size(), kLingerMs) == 0) {
      if (is_orphan) _exit(0);
      is_orphan = kill(command, 0) != 0 && errno == ESRCH;
    }
    if (leash.revents != 0) {
      if (char order = 0; read(leash.fd, &order, 1) == 1) _exit(0);
      leash.fd = -1;
    }
    if (listener.revents == 0) continue;
    const int client = accept(listener.fd, nullptr, nullptr);
    server.serve(client);
    close(client);
  }
}

}  // namespace

Finder::Finder(const SwitchOptions& options, bool fills_cache,
               const std::vector<std::string>& busy_paths) {
  fills_cache = fills_cache && cache_limit() != 0;
  std::random_device random;
  const auto number = [&] { return std::uint64_t{random()} << 32 | random(); };
  const finder::Contact contact{
      number(), number(), geteuid(), finder::seccomp_filters(), options.may_patch, options.named};
  // If any of this fails, the library finds nobody there, and the recording says so.
  // NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread has started yet.
  setenv(finder::kVariable, contact.encode().c_str(), 1);
  const sockaddr_un address = contact.address();
  const int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  std::array<int, 2> leash{};
  if (bind(listener, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 &&
      listen(listener, SOMAXCONN) == 0 &&
      socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, leash.data()) == 0) {
    const pid_t command = getpid();
    const pid_t middle = fork();
    if (middle == 0) {
      KeptFiles kept(busy_paths);
      detach("fiberscope-find", {listener, leash[0]});
      const pid_t own = fork();
      if (own == 0) run_finder(contact, kept, fills_cache, command);
      send(4, &own, sizeof own, MSG_NOSIGNAL);  // detach() put the leash there.
      _exit(0);
    }
    if (middle > 0) waitpid(middle, nullptr, 0);
    close(leash[0]);
    leash_ = leash[1];
    recv(leash_, &pid_, sizeof pid_, MSG_DONTWAIT);
  }
  close(listener);
}

std::vector<std::string> Finder::kept_files() const {
  std::vector<std::string> paths;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(fmt::format("/proc/{}/fd", pid_), error), end;
       !error && entry != end; entry.increment(error)) {
    paths.push_back(entry->path());
  }
  return paths;
}

Finder::~Finder() {
  send(leash_, "x", 1, MSG_NOSIGNAL);
  close(leash_);
}

}  // namespace fiberscope
