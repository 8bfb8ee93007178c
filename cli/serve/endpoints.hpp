// The paths that `serve` answers, and what their queries may be.
#pragma once

#include "http_server.hpp"
#include "watch.hpp"

namespace fiberscope {

class Endpoints {
 public:
  static constexpr int kMostScrapes = 8;
  static constexpr int kMostSeconds = 300;

  explicit Endpoints(Watch& watch) : watch_(watch) {}

  // Any thread may call it. Throws HttpError or UserError.
  HttpResponse answer(const HttpRequest& request);

 private:
  HttpResponse index();
  HttpResponse profile(const HttpRequest& request, ProfileKind kind, const std::string& name);
  HttpResponse tasks(const HttpRequest& request);

  Watch& watch_;
  std::atomic<int> scrapes_ = 0;
  std::atomic<int> metric_scrapes_ = 0;
};

}  // namespace fiberscope
