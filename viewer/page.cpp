#include "viewer/page.hpp"

#include <algorithm>

#include "page_data.hpp"
#include "page_files.hpp"
#include "table.hpp"

namespace fiberscope {
namespace {

void write_styles(Output& out) {
  for (const PageFile& file : page_files()) {
    if (file.name.ends_with(".css")) out.print("<style>\n{}</style>\n", file.text);
  }
}

// An import map of data URLs lets the modules stay as they are written, with no bundler.
void write_modules(Output& out) {
  constexpr std::string_view kSuffix = ".js";
  out.write("<script type=\"importmap\">");
  Json json(out);
  json.object([&] {
    json.key("imports").object([&] {
      for (const PageFile& file : page_files()) {
        if (!file.name.ends_with(kSuffix)) continue;
        json.field(
            fmt::format("#{}", file.name.substr(0, file.name.size() - kSuffix.size())),
            "data:text/javascript;base64," +
                base64(fmt::format("{}//# sourceURL=fiberscope/{}\n", file.text, file.name)));
      }
    });
  });
  out.write("</script>\n");
}

}  // namespace

void write_page(Output& out, const Selection& selection, const PageOptions& options) {
  std::string_view rest = std::ranges::find(page_files(), "index.html", &PageFile::name)->text;
  const auto copy_until = [&](std::string_view mark) {
    const std::size_t at = rest.find(mark);
    out.write(rest.substr(0, at));
    rest.remove_prefix(at + mark.size());
  };
  copy_until("<!-- styles -->");
  write_styles(out);
  copy_until("<!-- modules -->");
  write_modules(out);
  copy_until("<!-- data -->");
  write_page_data(out, selection, options);
  out.write(rest);
}

}  // namespace fiberscope
