#include "http_server.hpp"

#include <fmt/format.h>
#include <microhttpd.h>
#include <netdb.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <memory>

#include "analysis/text.hpp"
#include "recording/events.hpp"

namespace fiberscope {

// What libmicrohttpd calls.
struct HttpCallbacks {
  using Clock = std::chrono::steady_clock;

  static int socket_of(MHD_Connection* connection) {
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
  }

  static std::string client_of(int socket) {
    sockaddr_storage address{};
    socklen_t size = sizeof address;
    std::array<char, NI_MAXHOST> host{};
    getpeername(socket, reinterpret_cast<sockaddr*>(&address), &size);
    getnameinfo(reinterpret_cast<sockaddr*>(&address), size, host.data(), host.size(), nullptr, 0,
                NI_NUMERICHOST);
    return host.data();
  }

  static void on_connection(void* self, MHD_Connection* connection, void** /*context*/,
                            MHD_ConnectionNotificationCode code) {
    auto& server = *static_cast<HttpServer*>(self);
    if (code == MHD_CONNECTION_NOTIFY_STARTED) {
      return server.set_deadline(socket_of(connection), {Clock::now() + HttpServer::kTimeToAsk});
    }
    const std::lock_guard lock(server.mutex_);
    server.deadlines_.erase(socket_of(connection));
  }

  static HttpRequest read_request(MHD_Connection* connection, const char* path,
                                  std::string_view method) {
    const auto header = [&](const char* name) {
      const char* value = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
      return std::string_view(value != nullptr ? value : "0");
    };
    if (method != "GET") throw HttpError(405, "only GET is served");
    if (header("Content-Length") != "0" || header("Transfer-Encoding") != "0") {
      throw HttpError(413, "a request may have no body");
    }
    HttpRequest request{.path = path, .socket = socket_of(connection)};
    request.client = client_of(request.socket) + " " + std::string(header("User-Agent"));
    const auto add = [](void* query, MHD_ValueKind /*kind*/, const char* key, const char* value) {
      static_cast<decltype(HttpRequest::query)*>(query)->emplace(key,
                                                                 value != nullptr ? value : "");
      return MHD_YES;
    };
    MHD_get_connection_values(connection, MHD_GET_ARGUMENT_KIND, add, &request.query);
    return request;
  }

  // Go's pprof shows the text of a refusal only if it has this header.
  static HttpResponse refusal(unsigned status, const char* message) {
    HttpResponse response{.body = printable(message) + "\n", .status = status};
    response.headers["X-Go-Pprof"] = "1";
    if (status == 405) response.headers["Allow"] = "GET";
    return response;
  }

  static MHD_Result queue(MHD_Connection* connection, HttpResponse response) {
    MHD_Response* made = MHD_create_response_from_buffer(response.body.size(), response.body.data(),
                                                         MHD_RESPMEM_MUST_COPY);
    if (made == nullptr) return MHD_NO;
    response.headers.insert({{"Connection", "close"},
                             {"X-Content-Type-Options", "nosniff"},
                             {"Cache-Control", "no-store"}});
    for (const auto& [name, value] : response.headers) {
      MHD_add_response_header(made, name.c_str(), value.c_str());
    }
    const MHD_Result result = MHD_queue_response(connection, response.status, made);
    MHD_destroy_response(made);
    return result;
  }

  static MHD_Result on_request(void* self, MHD_Connection* connection, const char* path,
                               const char* method, const char* /*version*/, const char* /*body*/,
                               std::size_t* /*body_size*/, void** /*context*/) noexcept try {
    auto& server = *static_cast<HttpServer*>(self);
    server.set_deadline(socket_of(connection), {Clock::time_point::max(), true});
    HttpResponse response;
    try {
      response = server.handler_(read_request(connection, path, method));
    } catch (const HttpError& error) {
      response = refusal(error.status, error.what());
    } catch (const std::exception& error) {
      response = refusal(503, error.what());
    }
    if (!server.hold_answer(socket_of(connection), response.body.size())) {
      response = refusal(429, "other clients have yet to read their answers; try again soon");
    }
    return queue(connection, std::move(response));
  } catch (const std::bad_alloc&) {
    return MHD_NO;
  }
};

bool HttpRequest::stays_for(std::chrono::milliseconds time) const {
  pollfd watched{socket, POLLRDHUP, 0};
  return poll(&watched, 1, static_cast<int>(time.count())) <= 0;
}

HttpServer::HttpServer(int socket, Handler handler) : handler_(std::move(handler)) {
  constexpr unsigned kMostConnections = 128;
  // The request's line and headers have to fit in it, beside those of the response.
  constexpr std::size_t kConnectionBytes = 16384;
  daemon_ = MHD_start_daemon(
      MHD_USE_THREAD_PER_CONNECTION | MHD_USE_INTERNAL_POLLING_THREAD | MHD_USE_POLL | MHD_USE_ITC,
      0, nullptr, nullptr, HttpCallbacks::on_request, this, MHD_OPTION_LISTEN_SOCKET, socket,
      MHD_OPTION_CONNECTION_LIMIT, kMostConnections, MHD_OPTION_CONNECTION_MEMORY_LIMIT,
      kConnectionBytes, MHD_OPTION_NOTIFY_CONNECTION, HttpCallbacks::on_connection, this,
      MHD_OPTION_END);
  if (daemon_ == nullptr) throw UserError("cannot start the HTTP server");
}

HttpServer::~HttpServer() { MHD_stop_daemon(daemon_); }

void HttpServer::set_deadline(int socket, Deadline deadline) {
  const std::lock_guard lock(mutex_);
  deadlines_[socket] = deadline;
}

bool HttpServer::hold_answer(int socket, std::size_t bytes) {
  constexpr std::size_t kSmall = std::size_t{256} << 10;
  constexpr std::size_t kMostUnread = std::size_t{96} << 20;
  const std::lock_guard lock(mutex_);
  std::size_t unread = 0;
  for (const auto& entry : deadlines_) unread += entry.second.unread_bytes;
  const bool has_room = bytes <= kSmall || unread == 0 || unread + bytes <= kMostUnread;
  deadlines_[socket] = {std::chrono::steady_clock::now() + kTimeToRead, true, has_room ? bytes : 0};
  return has_room;
}

void HttpServer::drop_slow_clients() {
  const std::lock_guard lock(mutex_);
  for (auto& [socket, deadline] : deadlines_) {
    if (std::chrono::steady_clock::now() < deadline.time) continue;
    if (!deadline.has_asked) {
      const std::string refusal = fmt::format(
          "HTTP/1.1 408 Request Timeout\r\nConnection: close\r\nContent-Type: text/plain\r\n\r\n"
          "a request must be whole within {} s\n",
          kTimeToAsk.count());
      send(socket, refusal.data(), refusal.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    }
    shutdown(socket, SHUT_RDWR);
    deadline.time = std::chrono::steady_clock::time_point::max();
  }
}

void HttpServer::stop_listening() {
  // It stays open, because the library's thread may be about to use it.
  shutdown(MHD_quiesce_daemon(daemon_), SHUT_RDWR);
}

bool HttpServer::has_clients() {
  const std::lock_guard lock(mutex_);
  return !deadlines_.empty();
}

}  // namespace fiberscope
