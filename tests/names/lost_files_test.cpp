// Modules that are loaded in unusual ways, and whose files do not stay where they were.
#include "naming.hpp"

namespace fiberscope::test {
namespace {

class LostFiles : public testing::Test {
 protected:
  LostFiles() {
    fs::copy_file(built("names-host"), host);
    fs::copy_file(built_library("libnames-plugin.so"), plugin);
  }

  void record_host(const Words& steps, const Words& flags = {}) {
    record_to(recording, Words{host} + steps, flags);
  }
  [[nodiscard]] Seen finished() const { return Seen::in_file(recording); }
  // As a session of the library would leave it.
  [[nodiscard]] Seen unfinished() const { return Seen(without_appended_names(recording)); }

  // crunch() and take_step() are static, so only the files have their names.
  static void expect_all_names(const Seen& seen) {
    EXPECT_NE(seen.through("crunch").through("work").through("take_step").size(), 0U)
        << seen.text();
  }
  static void expect_exported_names(const Seen& seen, const std::string& original) {
    const std::string crunch = fmt::format("+{:#x}", symbols_with(original, "crunch")[0].start);
    EXPECT_NE(seen.through(crunch).through("work").size(), 0U) << seen.text();
    EXPECT_THAT(seen.profile().symbols.notes, Contains(HasSubstr("only exported names for ")));
  }

  TempDir folder;
  std::string host = folder / "host";
  std::string plugin = folder / "plugin.so";
  std::string recording = folder / "recording";
};

TEST_F(LostFiles, APluginIsFoundAfterTheProgramLeftItsFolder) {
  record_host({"cd", folder.path(), "open", "./plugin.so", "cd", "/", "work"});
  expect_all_names(unfinished());
}

TEST_F(LostFiles, APluginInANamespaceOfItsOwnIsFound) {
  record_host({"open-apart", plugin, "work"});
  expect_all_names(unfinished());
}

TEST_F(LostFiles, AProgramThatTheLoaderWasToldToRunIsFound) {
  const std::string headers = tool({"readelf", "--string-dump=.interp", host});
  const std::size_t start = headers.find('/');
  const std::string loader = headers.substr(start, headers.find('\n', start) - start);
  record_to(recording, {"env", loader, host, "open", plugin, "work"});
  expect_all_names(unfinished());
}

TEST_F(LostFiles, RecordHasAllNamesOfDeletedFiles) {
  record_host({"open", plugin, "rm", plugin, "rm", host, "work"});
  expect_all_names(finished());
  EXPECT_THAT(finished().profile().symbols.notes, IsEmpty());
  expect_exported_names(unfinished(), built_library("libnames-plugin.so"));
}

TEST_F(LostFiles, RecordHasAllNamesOfAFileInMemory) {
  record_host({"open-copy", plugin, "work"});
  expect_all_names(finished());
  expect_exported_names(unfinished(), plugin);
}

TEST_F(LostFiles, APluginThatIsOverwrittenKeepsItsExports) {
  record_host({"open", plugin, "work", "close", "empty", plugin});
  expect_exported_names(finished(), built_library("libnames-plugin.so"));
}

TEST_F(LostFiles, AReplacementWithoutABuildIdIsNotTakenForTheOriginal) {
  const std::string original = built_library("libnames-old-plugin.so");
  fs::copy_file(original, plugin, fs::copy_options::overwrite_existing);
  fs::copy_file(built_library("libnames-other-plugin.so"), folder / "new");
  fs::last_write_time(plugin, fs::last_write_time(plugin) - std::chrono::hours(1));
  record_host({"open", plugin, "mv", folder / "new", plugin, "work"});
  EXPECT_EQ(finished().through("impostor").size(), 0U);
  expect_exported_names(unfinished(), original);
}

TEST_F(LostFiles, ARingKeepsTheNamesOfAStackThatOutlastsIt) {
  record_host({"open", plugin, "rm", plugin, "nap", "work", "work", "work", "work", "work", "work"},
              {"--ring-age", "200ms"});
  const Seen seen = unfinished();
  ASSERT_NE(seen.profile().skipped_ns, 0U);
  EXPECT_NE(seen.through("nap").size(), 0U) << seen.text();
}

TEST_F(LostFiles, ARunningProcessLendsItsDeletedProgram) {
  Process server({built("fiberscope"), "run", "--", host, "open", plugin, "rm", plugin, "rm", host,
                  "forever"});
  server.await_output("ready");
  tool({built("fiberscope"), "record", "--pid", std::to_string(server.pid()), "--duration", "200ms",
        "-o", recording});
  const Seen seen = finished();
  EXPECT_NE(seen.through("work").through("take_step").size(), 0U) << seen.text();
}

TEST_F(LostFiles, AreNotKeptOpenOnAMountThatTheProgramUnmounts) {
  const Words apart = {"unshare", "--map-root-user", "--mount"};
  const std::string mount = folder / "mount";
  fs::create_directory(mount);
  if (run(apart + Words{"mount", "-t", "tmpfs", "none", mount}).status != 0) {
    GTEST_SKIP() << "this system allows no namespaces";
  }
  const std::string script =
      R"(mount -t tmpfs none "$0" && cp "$1" "$0" && "$2" open "$0/plugin.so" && umount "$0")";
  tool(apart + Words{built("fiberscope"), "record", "-o", recording, "--", "sh", "-c", script,
                     mount, plugin, host});
}

}  // namespace
}  // namespace fiberscope::test
