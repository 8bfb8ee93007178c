// An HTTP server for GET requests, on libmicrohttpd. Each connection has a thread, and one request.
#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <mutex>
#include <stdexcept>
#include <string>

struct MHD_Daemon;

namespace fiberscope {

struct HttpRequest {
  // Waits that long, unless the client hangs up first. Returns whether it is still there.
  [[nodiscard]] bool stays_for(std::chrono::milliseconds time) const;

  std::string path;
  std::multimap<std::string, std::string> query;
  std::string client;  // Its address without the port, and its User-Agent.
  int socket = -1;
};

struct HttpResponse {
  static constexpr const char* kText = "text/plain; charset=utf-8";

  std::string body;
  std::map<std::string, std::string> headers = {{"Content-Type", kText}};
  unsigned status = 200;
};

// Its message becomes the body. Any other exception is a 503.
struct HttpError : std::runtime_error {
  HttpError(unsigned code, const std::string& message)
      : std::runtime_error(message), status(code) {}
  unsigned status;
};

class HttpServer {
 public:
  using Handler = std::function<HttpResponse(const HttpRequest&)>;
  static constexpr std::chrono::seconds kTimeToAsk{5};
  static constexpr std::chrono::seconds kTimeToRead{30};

  // Takes over the listening socket. Throws UserError.
  HttpServer(int socket, Handler handler);
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;
  ~HttpServer();

  // Call it a few times a second. The library's own limit is on silence, which a trickle avoids.
  void drop_slow_clients();
  // Frees the port. Those who are connected are still answered.
  void stop_listening();
  [[nodiscard]] bool has_clients();

 private:
  friend struct HttpCallbacks;
  struct Deadline {
    std::chrono::steady_clock::time_point time;
    bool has_asked = false;
    std::size_t unread_bytes = 0;
  };

  void set_deadline(int socket, Deadline deadline);
  // False if too much is held for other clients already.
  bool hold_answer(int socket, std::size_t bytes);

  Handler handler_;
  std::mutex mutex_;
  std::map<int, Deadline> deadlines_;  // By socket.
  MHD_Daemon* daemon_ = nullptr;
};

}  // namespace fiberscope
