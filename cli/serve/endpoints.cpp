#include "endpoints.hpp"

#include <charconv>

namespace fiberscope {
namespace {

// One of the places for scrapes that may go on at once.
class ScrapeTicket {
 public:
  ScrapeTicket(std::atomic<int>& taken, const HttpRequest& request) : taken_(taken) {
    if (!request.stays_for({}))
      throw HttpError(400, "the client has closed its side of the connection");
    if (++taken_ <= Endpoints::kMostScrapes) return;
    --taken_;
    throw HttpError(429,
                    fmt::format("{} scrapes are going on already; try again when one has ended",
                                Endpoints::kMostScrapes));
  }
  ScrapeTicket(const ScrapeTicket&) = delete;
  ScrapeTicket& operator=(const ScrapeTicket&) = delete;
  ~ScrapeTicket() { --taken_; }

 private:
  std::atomic<int>& taken_;
};

// Nothing if it is missing or empty, as in Go.
std::optional<std::string> parameter(const HttpRequest& request, const std::string& name) {
  if (request.query.count(name) > 1) throw HttpError(400, name + " is given more than once");
  const auto found = request.query.find(name);
  return found != request.query.end() && !found->second.empty() ? std::optional(found->second)
                                                                : std::nullopt;
}

std::optional<Watch::Clock::duration> seconds_of(const HttpRequest& request) {
  constexpr double kFewestSeconds = 0.01;
  const auto text = parameter(request, "seconds");
  if (!text) return std::nullopt;
  double seconds = 0;
  const char* last = text->data() + text->size();
  const auto [end, error] = std::from_chars(text->data(), last, seconds, std::chars_format::fixed);
  const bool is_in_range = seconds >= kFewestSeconds && seconds <= Endpoints::kMostSeconds;
  if (error != std::errc() || end != last || !is_in_range) {
    throw HttpError(400, fmt::format("seconds must be a number from {} to {}, with no unit",
                                     kFewestSeconds, Endpoints::kMostSeconds));
  }
  return std::chrono::duration_cast<Watch::Clock::duration>(std::chrono::duration<double>(seconds));
}

HttpResponse pprof_file(std::string bytes, const std::string& name) {
  return {std::move(bytes),
          {{"Content-Type", "application/octet-stream"},
           {"Content-Disposition", fmt::format("attachment; filename=\"{}\"", name)}}};
}

std::string as_html_text(std::string_view text) {
  std::string html;
  for (const char letter : printable(text)) {
    const bool is_special = std::string_view("<>&\"'").find(letter) != std::string_view::npos;
    html += is_special ? fmt::format("&#{};", static_cast<int>(letter)) : std::string(1, letter);
  }
  return html;
}

}  // namespace

HttpResponse Endpoints::index() {
  watch_.require_target();
  std::string rows;
  const auto add = [&](const char* link, const char* text) {
    rows += fmt::format("<tr><td><a href=\"{0}\">{0}</a><td>{1}\n", link, text);
  };
  add("profile?seconds=30", "Processor time");
  add("wall?seconds=30", "The time of all tasks, running or not");
  add("goroutine", "The tasks of this moment");
  add("goroutine?debug=1", "The same as text, with each stack once");
  add("goroutine?debug=2", "The same as text, with each task");
  if (watch_.samples_allocations()) {
    add("heap", "Memory that is live");
    add("allocs", "All that has been allocated");
  }
  add("../../metrics", "For Prometheus");
  return {
      fmt::format(
          "<!doctype html>\n<html lang=\"en\">\n<title>/debug/pprof/</title>\n<h1>fiberscope</h1>\n"
          "<p>{}</p>\n<table>\n{}</table>\n"
          "<p>Open a profile with <code>go tool pprof URL</code>.</p>\n</html>\n",
          as_html_text(watch_.describe()), rows),
      {{"Content-Type", "text/html; charset=utf-8"},
       {"Content-Security-Policy", "default-src 'none'"}}};
}

HttpResponse Endpoints::profile(const HttpRequest& request, ProfileKind kind,
                                const std::string& name) {
  using namespace std::chrono_literals;
  Watch::Scrape scrape{kind, seconds_of(request), name == "heap", request.client,
                       std::bind_front(&HttpRequest::stays_for, &request)};
  if (kind != ProfileKind::kHeap && !scrape.duration) scrape.duration = 30s;
  if (parameter(request, "debug").value_or("0") != "0" ||
      parameter(request, "format").value_or("pprof") != "pprof") {
    throw HttpError(400,
                    "this profile comes only as a pprof file; `go tool pprof -top URL` prints it");
  }
  watch_.require_target();
  if (kind == ProfileKind::kHeap && !watch_.samples_allocations()) {
    throw HttpError(404,
                    "allocations are not sampled; start the program with `fiberscope run --alloc`");
  }
  const ScrapeTicket ticket(scrapes_, request);
  std::string bytes = watch_.profile(scrape);
  if (bytes.empty()) throw HttpError(400, "the client has closed its side of the connection");
  return pprof_file(std::move(bytes), name);
}

HttpResponse Endpoints::tasks(const HttpRequest& request) {
  const std::string debug = parameter(request, "debug").value_or("0");
  if (debug != "0" && debug != "1" && debug != "2") throw HttpError(400, "debug must be 0, 1 or 2");
  if (parameter(request, "seconds")) {
    throw HttpError(400, "this profile is of one moment; wall?seconds=N has the tasks over time");
  }
  const ScrapeTicket ticket(scrapes_, request);
  std::string bytes = encode_tasks(*watch_.moments(), debug.front() - '0');
  return debug == "0" ? pprof_file(std::move(bytes), "goroutine") : HttpResponse{std::move(bytes)};
}

HttpResponse Endpoints::answer(const HttpRequest& request) {
  const std::string folder = "/debug/pprof/";
  const std::string& path = request.path;
  if (path == "/metrics") {
    const ScrapeTicket ticket(metric_scrapes_, request);
    return {watch_.metrics(), {{"Content-Type", "text/plain; version=0.0.4; charset=utf-8"}}};
  }
  if (path == "/" || path + "/" == folder) return {"", {{"Location", folder}}, 302};
  if (path == folder) return index();
  if (path == folder + "profile") return profile(request, ProfileKind::kCpu, "profile");
  if (path == folder + "wall" || path == "/debug/fgprof")
    return profile(request, ProfileKind::kWall, "wall");
  if (path == folder + "heap") return profile(request, ProfileKind::kHeap, "heap");
  if (path == folder + "allocs") return profile(request, ProfileKind::kHeap, "allocs");
  if (path == folder + "goroutine" || path == folder + "tasks") return tasks(request);
  if (path == folder + "block" || path == folder + "mutex") {
    throw HttpError(
        404, "there is no such profile; waits are in /debug/pprof/wall, by the label wait_reason");
  }
  throw HttpError(404, "there is no such page; /debug/pprof/ lists them");
}

}  // namespace fiberscope
