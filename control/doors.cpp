#include "control/doors.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "control/protocol.hpp"

namespace fiberscope::control {
namespace {

// What the kernel shows for any user that this process's user namespace has no id for.
constexpr uid_t kUnmappedUser = 65534;

std::uint64_t inode_of(int descriptor) {
  struct stat status {};
  return fstat(descriptor, &status) == 0 && S_ISSOCK(status.st_mode) ? status.st_ino : 0;
}

bool is_in_own_user_namespace() {
  constexpr ino_t kFirstUserNamespace = 0xEFFFFFFD;
  struct stat status {};
  return stat("/proc/self/ns/user", &status) == 0 && status.st_ino != kFirstUserNamespace;
}

}  // namespace

Door::Door(Way way, bool has_own_descriptors)
    : has_own_descriptors_(has_own_descriptors),
      socket_(hold(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0))) {
  const Address name(getpid());
  const bool is_bound = way == Way::kAbstractName
                            ? bind(socket_.descriptor, name.get(), name.size) == 0
                            : bind_in("/dev/shm/") || bind_in("/tmp/");
  if (is_bound && listen(socket_.descriptor, 64) == 0) return;
  error_ = errno;
  close(socket_.descriptor);
  socket_ = {};
}

Door::~Door() {
  for (const Held held : {socket_, file_}) {
    if (still_ours(held)) close(held.descriptor);
  }
}

Door::Held Door::hold(int descriptor) { return {descriptor, inode_of(descriptor)}; }

// The file is gone before anybody can connect, so nothing is left behind however the process ends.
bool Door::bind_in(const char* folder) {
  const auto now = std::chrono::steady_clock::now().time_since_epoch().count();
  const std::string path = folder + std::string(kSocketFilePrefix) + std::to_string(getpid()) +
                           "-" + std::to_string(now);
  const Address address(path);
  // The file takes its mode from the socket. Only there does the mode matter; see admits().
  if (is_in_own_user_namespace()) syscall(SYS_fchmod, socket_.descriptor, S_IRUSR | S_IWUSR);
  if (bind(socket_.descriptor, address.get(), address.size) != 0) return false;
  file_ = hold(open(path.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
  unlink(path.c_str());
  struct stat status {};
  if (fstat(file_.descriptor, &status) != 0) return false;
  is_private_file_ = (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
  return true;
}

// Where this thread has no descriptor table of its own, the program may have closed the socket
// and be using its number.
bool Door::still_ours(Held held) const {
  return held.descriptor >= 0 && (has_own_descriptors_ || inode_of(held.descriptor) == held.inode);
}

int Door::accept() const {
  if (!still_ours(socket_)) return -1;
  return accept4(socket_.descriptor, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC);
}

bool Door::admits(int client) const {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (getsockopt(client, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return false;
  // The machine's root has no id in such a container, and neither has any other user. But only the
  // file's owner and root can have connected to it.
  if (peer.uid == kUnmappedUser && is_in_own_user_namespace()) return is_private_file_;
  return peer.uid == geteuid() || peer.uid == 0;
}

}  // namespace fiberscope::control
