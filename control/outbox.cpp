#include "control/outbox.hpp"

#include <cerrno>
#include <utility>

namespace fiberscope::control {

void Outbox::queue(Kind kind, std::string_view payload) {
  unsent_bytes_ += unsent_.emplace_back(encode_frame(kind, payload)).size();
}

void Outbox::queue_last_header() {
  if (!header_.empty()) queue(Kind::kHeader, std::exchange(header_, {}));
}

Outbox::Progress Outbox::send_some(int socket) {
  // Bounded, since a quick client could otherwise keep the sampler's thread here.
  constexpr int kMostFrames = 4;
  Progress progress = Progress::kNone;
  for (int frames = 0; frames < kMostFrames && !unsent_.empty(); ++frames) {
    std::string& frame = unsent_.front();
    const ssize_t count = send(socket, frame.data(), frame.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (count < 0) return errno == EAGAIN ? progress : Progress::kClientGone;
    progress = Progress::kSome;
    unsent_bytes_ -= static_cast<std::size_t>(count);
    if (frame.erase(0, static_cast<std::size_t>(count)).empty()) unsent_.pop_front();
  }
  return progress;
}

int Outbox::append(std::string_view bytes) {
  // Room for a snapshot of three million tasks.
  constexpr std::size_t kMostUnsent = std::size_t{64} << 20;
  if (unsent_bytes_ + bytes.size() > kMostUnsent) return ENOBUFS;
  queue(Kind::kData, bytes);
  return 0;
}

void Outbox::cut(Cut /*due*/) {
  is_cut_due_ = false;
  queue_last_header();
  queue(Kind::kCut, {});
}

void Outbox::overwrite_start(std::string_view bytes) {
  header_ = bytes;
  // A full recording sends nothing else, so this also tells the client that the process is alive.
  if (unsent_.empty()) queue(Kind::kHeader, bytes);
}

}  // namespace fiberscope::control
