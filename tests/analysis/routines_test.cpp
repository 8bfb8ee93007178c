// Which switch routines were found and followed, as the commands tell it.
#include "command.hpp"

namespace fiberscope::test {
namespace {

const std::vector<SwitchRoutine> kFound = {
    {1, "/lib/libctx.so", 0x1100, 64, "_ZN3ctx4jumpEPv", "swap", "interposed"},
    {2, "/made/up/app", 0x2f40, 48, "", "launch", "redirected"},
    {3, "/lib/libctx.so", 0x1200, 64, "ontop", "swap", "interposed"},
    {4, "/lib/libidle.so", 0x900, 32, "hop", "longjmp", "",
     "a jump lands in its first instructions"},
    {5, "/lib/libgone.so", 0, 0, "", "", "", "its file cannot be read"}};

class Routines : public testing::Test {
 protected:
  std::string save(const std::vector<SwitchRoutine>& routines, std::uint32_t pid = 100) {
    MadeUp app({.pid = pid, .run = 7});
    for (const SwitchRoutine& routine : routines) app.writer().add(routine);
    app.run(app.worker("main"), app.task("fiber"), {"work"}, 10);
    return app.save(folder / std::to_string(pid));
  }

  TempDir folder;
};

TEST_F(Routines, AreReadAsWrittenAndALaterRecordReplacesAnEarlier) {
  std::vector<SwitchRoutine> written = kFound;
  written.insert(written.begin(), {.id = 3, .name = "ontop"});
  std::vector<SwitchRoutine> read;
  for (const auto& entry : read_profile_file(save(written)).switch_routines) {
    read.push_back(entry.second);
  }
  EXPECT_EQ(read, kFound);
}

TEST_F(Routines, InfoListsThemAll) {
  const std::string path = save(kFound);
  EXPECT_THAT(
      rows_under("how kind", output_of({"info", path}), 0),
      ElementsAre("interposed swap ctx::jump at libctx.so+0x1100", "redirected launch app+0x2f40",
                  "interposed swap ontop at libctx.so+0x1200",
                  "not followed longjmp hop at libidle.so+0x900: a jump lands in its first "
                  "instructions",
                  "not searched - /lib/libgone.so: its file cannot be read"));
  const Value routines = json_of({"info", path})["switch_routines"];
  ASSERT_EQ(routines.size(), kFound.size());
  EXPECT_EQ(routines[0], Value::parse(R"json({"module": "/lib/libctx.so", "address": 4352,
      "name": "ctx::jump(void*)", "kind": "swap", "followed": true, "how": "interposed",
      "reason": ""})json"));
  EXPECT_EQ(routines[3]["followed"], false);
  EXPECT_EQ(routines[3]["reason"], kFound[3].reason);
}

TEST_F(Routines, TheSummaryIsOneLineWithNoAlarmForThoseNeverUsed) {
  const std::string path = save(kFound);
  const std::string report = output_of({"report", path});
  EXPECT_THAT(lines_of(report),
              Contains("switches: followed ctx::jump, ontop in libctx.so; app+0x2f40 (1 routine "
                       "not followed, nor seen in use; see `info`)"));
  EXPECT_THAT(report, Not(HasSubstr("a jump lands")));
  EXPECT_EQ(json_of({"info", path})["warnings"], Value::array());
  EXPECT_THAT(output_of({"report", save({})}), Not(HasSubstr("switches:")));
}

TEST_F(Routines, TheSummaryCountsWhatItHasNoRoomFor) {
  std::vector<SwitchRoutine> many;
  for (std::uint32_t id = 1; id <= 50; ++id) {
    many.push_back({id, "/app", id, 1, "f" + std::to_string(id), "swap", "redirected"});
  }
  EXPECT_THAT(lines_of(output_of({"report", save(many)})),
              Contains("switches: followed f1, f2, f3, f4, f5, f6 in app; and 44 more"));
}

TEST_F(Routines, AnUnknownNameGetsOneLine) {
  const Words lines = lines_of(output_of({"report", save({{.id = 1, .name = "my_swtich"}})}));
  EXPECT_THAT(lines, Contains(HasSubstr("my_swtich")).Times(1));
  EXPECT_THAT(lines, Contains("--switch my_swtich: no module that the program loaded has a "
                              "function of that name"));
}

TEST_F(Routines, SeveralRecordingsKeepEachOnce) {
  const std::string wrapper = save({{.id = 1, .name = "ontop"}, kFound[1]}, 101);
  const std::string report = output_of({"report", wrapper, save(kFound), save(kFound, 102)});
  EXPECT_THAT(report, HasSubstr("followed app+0x2f40; ctx::jump, ontop in libctx.so (1 routine "));
  EXPECT_THAT(report, Not(HasSubstr("--switch ontop")));
}

TEST_F(Routines, TheirNamesStayText) {
  const std::string odd = "\x1b[2J\n\xff</script>";
  const std::string path = save(
      {{1, odd, 1, 1, odd, odd, odd}, {2, odd, 2, 1, "", odd, "", odd}, {.id = 3, .name = odd}});
  for (const char* command : {"info", "report"}) {
    EXPECT_EQ(output_of({command, path}).find_first_of("\x1b\xff"), std::string::npos);
  }
  EXPECT_EQ(json_of({"info", path})["switch_routines"].size(), 3U);
}

}  // namespace
}  // namespace fiberscope::test
