// Names outlast a deploy, and a pprof export has the mappings that the kernel lists.
#include <iomanip>

#include "served.hpp"

namespace fiberscope::test {
namespace {

namespace fs = std::filesystem;

class Deploy : public testing::Test {
 protected:
  Deploy() {
    fs::create_directory(folder_ / "cache");
    fs::copy_file(built("serve-host"), program_);
  }

  [[nodiscard]] Words with_cache(int mib = 1024) const {
    return {"XDG_CACHE_HOME=" + folder_ / "cache", "FIBERSCOPE_CACHE_MIB=" + std::to_string(mib)};
  }
  [[nodiscard]] std::vector<std::uintmax_t> cached_sizes() const {
    std::vector<std::uintmax_t> sizes;
    std::error_code missing;
    for (const auto& file : fs::directory_iterator(folder_ / "cache/fiberscope/modules", missing)) {
      if (file.path().filename() != "unfinished") sizes.push_back(file.file_size(missing));
    }
    return sizes;
  }
  [[nodiscard]] bool is_cached(const std::string& path) const {
    return std::ranges::count(cached_sizes(), fs::file_size(path)) != 0;
  }
  void deploy_another_build() const {
    fs::remove(program_);
    fs::copy_file(built("example-server"), program_);
  }

  const TempDir folder_;
  const std::string program_ = folder_ / "server";
};

TEST_F(Deploy, LeavesRolledFilesTheirNamesAndSymbolizeMakesOneSelfContained) {
  const std::string debug_file = program_ + ".debug";
  run({"objcopy", "--only-keep-debug", program_, debug_file});
  run({"objcopy", "--strip-all", "--add-gnu-debuglink=" + debug_file, program_});
  std::string part;
  {
    const Process host({built("fiberscope"), "record", "--all-tasks", "--roll=1s", "--keep=100",
                        "-o", folder_ / "a", "--", program_, "idle"},
                       with_cache());
    ASSERT_TRUE(eventually([&] {
      for (const auto& file : fs::directory_iterator(folder_.path())) {
        if (file.path().string().find(".part.") != std::string::npos) part = file.path();
      }
      return !part.empty() && is_cached(program_) && is_cached(debug_file);
    }));
    expect_refusal(fiberscope({"symbolize", folder_ / "a"}), {"still being written", "-o"});
  }
  deploy_another_build();
  fs::remove(debug_file);
  const auto has_names = [&](const std::string& file, const Words& environment) {
    return fiberscope({"tasks", file}, environment).out.find("in await_order  host.cpp:") !=
           std::string::npos;
  };
  EXPECT_FALSE(has_names(part, {}));
  EXPECT_TRUE(has_names(part, with_cache()));

  const std::string before = read_file(part);
  EXPECT_EQ(fiberscope({"symbolize", part, "-o", folder_ / "copy"}, with_cache()).status, 0);
  EXPECT_EQ(read_file(part), before);
  EXPECT_TRUE(has_names(folder_ / "copy", {}));
  for (int times = 0; times < 2; ++times) {
    EXPECT_EQ(fiberscope({"symbolize", part}, with_cache()).status, 0);
    EXPECT_TRUE(read_file(part) == read_file(folder_ / "copy")) << times;
  }
  expect_refusal(fiberscope({"symbolize", program_}), {"not a fiberscope recording"});
}

TEST_F(Deploy, LeavesAServedProcessItsNames) {
  Process host({built("fiberscope"), "run", "--", program_, "busy"});
  host.await_output("ready");
  deploy_another_build();
  Process server(serving(host.pid()), with_cache());
  const Endpoint at(port_in(server.await_output("/debug/pprof/")));
  EXPECT_GT(at.profile("profile?seconds=1").total(1, "heavy"), 0);
  EXPECT_TRUE(eventually([&] { return is_cached(built("serve-host")); }));
}

TEST_F(Deploy, CacheMakesRoomByRemovingWhatWasUsedLongestAgo) {
  const fs::path modules = folder_ / "cache/fiberscope/modules";
  fs::create_directories(modules);
  fs::permissions(modules, fs::perms::owner_all);
  fs::permissions(modules.parent_path(), fs::perms::owner_all);
  for (const auto& [name, mib, age] : {std::tuple("old", 900, 2h), {"recent", 124, 1h}}) {
    write_file(modules / name, "");
    fs::resize_file(modules / name, static_cast<std::uintmax_t>(mib) << 20);
    fs::last_write_time(modules / name, fs::file_time_type::clock::now() - age);
  }
  const Process host({built("fiberscope"), "run", "--", program_, "idle"}, with_cache());
  ASSERT_TRUE(eventually([&] { return is_cached(program_); }));
  EXPECT_FALSE(fs::exists(modules / "old"));
  EXPECT_TRUE(fs::exists(modules / "recent"));
}

TEST(PprofExport, HasTheKernelsMappingsProcessorTimeAndBoundedLabels) {
  // It is not position-independent, so its addresses are not its offsets.
  for (const Words& program : {under_run("busy"), Words{built("serve-host"), "busy"}}) {
    Process host(program);
    host.await_output("ready");
    const std::string pid = std::to_string(host.pid());
    const TempDir folder;
    fiberscope({"record", "--pid", pid, "--all-tasks", "--duration=1", "-o", folder / "a"});
    const Result exported = fiberscope({"export", "--format=pprof", folder / "a"});
    const PprofFile file(exported.out);
    const std::string maps = read_file("/proc/" + pid + "/maps");
    EXPECT_EQ(file.mappings.at(0).path, built("serve-host"));
    for (const auto& [start, limit, offset, path] : file.mappings) {
      if (!path.starts_with('/')) continue;
      std::ostringstream line;
      line << std::hex << std::setfill('0') << std::setw(8) << start << '-' << std::setw(8) << limit
           << " r-xp " << std::setw(8) << offset;
      EXPECT_THAT(maps, HasSubstr(line.str())) << path;
    }
    EXPECT_THAT(file.types,
                testing::ElementsAre("samples/count", "wall/nanoseconds", "cpu/nanoseconds"));
    EXPECT_EQ(file.default_type, "wall");
    EXPECT_GT(file.total(2, "heavy"), 0);
    EXPECT_EQ(file.total(2, "await_order"), 0);
    EXPECT_EQ(file.values_of("task").size(), 0U);
    EXPECT_THAT(exported.err, HasSubstr("--by task keeps it"));
    for (const char* flag : {"--by=task", "--tasks=await_order"}) {
      EXPECT_GE(PprofFile(fiberscope({"export", "--format=pprof", flag, folder / "a"}).out)
                    .values_of("task")
                    .size(),
                200U);
    }
  }
}

}  // namespace
}  // namespace fiberscope::test
