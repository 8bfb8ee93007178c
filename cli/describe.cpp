#include "describe.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "analysis/text.hpp"
#include "failure.hpp"

namespace fiberscope {
namespace {

// Separated by spaces. Empty if the value is free.
std::string choices_of(const FlagDescription& flag) {
  std::string words = flag.value.find('|') != std::string::npos ? flag.value : "";
  std::ranges::replace(words, '|', ' ');
  return words;
}

bool takes_path(const FlagDescription& flag) {
  return flag.value == "FILE" || flag.value == "PAGE" || flag.value == "DIR";
}

std::string synopsis_of(const CommandDescription& command) {
  std::vector<std::string> words = command.operands;
  if (!command.flags.empty()) words.insert(words.begin(), "[OPTIONS]");
  return fmt::format("{}", fmt::join(words, " "));
}

std::string exit_statuses() {
  return fmt::format(
      "A command that runs a program ends as that does, or with {} or {} if it cannot be run or "
      "found. Otherwise 0 is success, {} a failure and {} a wrong command line.",
      +Failure::kCannotRun, +Failure::kNotFound, +Failure::kGeneral, +Failure::kUsage);
}

// The first character keeps a leading dot or quote from being read as a request.
std::string roff(const std::string& text) { return "\\&" + escaped(text, "\\-"); }

std::string man_page(const Description& description) {
  std::string out = fmt::format(
      ".TH FIBERSCOPE 1 \"\" \"fiberscope {}\"\n.nh\n.ad l\n.SH NAME\nfiberscope \\- {}\n"
      ".SH SYNOPSIS\n",
      description.version, description.summary);
  for (const CommandDescription& command : description.commands) {
    out += fmt::format(".B fiberscope {}\n{}\n.br\n", command.name, roff(synopsis_of(command)));
  }
  out += ".SH COMMANDS\nA default is shown in brackets.\n";
  for (const CommandDescription& command : description.commands) {
    out += fmt::format(".SS {}\n{}. {}\n", command.name, roff(command.help), roff(command.footer));
    std::string group = "Options";
    for (const FlagDescription& flag : command.flags) {
      if (flag.group != group) out += fmt::format(".PP\n{}:\n", roff(group = flag.group));
      out += fmt::format(".TP\n\\fB{}\\fR \\fI{}\\fR\n{}\n",
                         roff(fmt::format("{}", fmt::join(flag.names, ", "))), roff(flag.value),
                         roff(flag.help));
    }
  }
  return out + ".SH EXIT STATUS\n" + exit_statuses() + "\n";
}

// A bar would end a cell, even in code.
std::string markdown_table(const std::vector<FlagDescription>& flags, const std::string& group) {
  std::string rows;
  for (const FlagDescription& flag : flags) {
    if (flag.group != group) continue;
    rows += fmt::format("| `{}{}` | {} |\n", fmt::join(flag.names, "`, `"),
                        flag.value.empty() ? "" : " " + escaped(flag.value, "|"),
                        escaped(flag.help, "|*<"));
  }
  return fmt::format("\n| {} | |\n|---|---|\n{}", group, rows);
}

std::string markdown_page(const Description& description) {
  std::string index;
  std::string sections;
  std::map<std::string, std::string> first_with_table;
  for (const CommandDescription& command : description.commands) {
    index += fmt::format("| [`{0}`](#{0}) | {1} |\n", command.name, command.help);
    sections += fmt::format("\n## {0}\n\n`fiberscope {0} {1}`\n\n{2}.{3}\n", command.name,
                            synopsis_of(command), command.help,
                            command.footer.empty() ? "" : " " + command.footer);
    std::string group;
    for (const FlagDescription& flag : command.flags) {
      if (flag.group == group) continue;
      const std::string table = markdown_table(command.flags, group = flag.group);
      const auto [first, is_new] = first_with_table.emplace(table, command.name);
      sections +=
          is_new ? table : fmt::format("\n{0}: as for [`{1}`](#{1}).\n", group, first->second);
    }
  }
  return fmt::format(
      "<!-- Written by `fiberscope describe markdown`. -->\n# Commands\n\n"
      "A default is shown in brackets.\n{}\n\n| Command | What it does |\n|---|---|\n{}{}",
      exit_statuses(), index, sections);
}

std::string bash_completion(const Description& description) {
  std::string names;
  std::string values;
  std::string flags;
  for (const CommandDescription& command : description.commands) {
    names += command.name + " ";
    std::string all;
    for (const FlagDescription& flag : command.flags) {
      for (const std::string& name : flag.names) {
        all += name + " ";
        if (flag.value.empty() || takes_path(flag)) continue;
        values += fmt::format("    '{} {}') words='{}' ;;\n", command.name, name, choices_of(flag));
      }
    }
    flags +=
        fmt::format("    '{} '*) [[ $word != -* ]] || words='{}--help' ;;\n", command.name, all);
  }
  return fmt::format(R"(# shellcheck shell=bash
_fiberscope() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} words=files i
  COMPREPLY=()
  for ((i = 2; i < COMP_CWORD; i++)); do
    [[ ${{COMP_WORDS[i]}} == -- ]] || continue
    if declare -F _command_offset >/dev/null; then
      _command_offset $((i + 1))
    elif ((i + 1 == COMP_CWORD)); then
      mapfile -t COMPREPLY < <(compgen -c -- "$word")
    fi
    return
  done
  ((COMP_CWORD > 1)) || words='{}--help --version'
  ((COMP_CWORD == 1)) || case "${{COMP_WORDS[1]}} ${{COMP_WORDS[COMP_CWORD - 1]}}" in
{}{}  esac
  [[ $words != files ]] || return 0
  compopt +o default 2>/dev/null
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}}
complete -o default -F _fiberscope fiberscope
)",
                     names, values, flags);
}

std::string zsh_completion(const Description& description) {
  const auto quoted = [](const std::string& text) { return escaped(escaped(text, "[]:"), "\"$`"); };
  std::string names;
  std::string cases;
  for (const CommandDescription& command : description.commands) {
    names += fmt::format("  \"{}:{}\"\n", command.name, quoted(command.help));
    cases += fmt::format("  {}) _arguments -S", command.name);
    for (const FlagDescription& flag : command.flags) {
      const std::string value =
          flag.value.empty()
              ? ""
              : fmt::format(":{}:{}", quoted(flag.value),
                            takes_path(flag) ? "_files" : "(" + choices_of(flag) + ")");
      for (const std::string& name : flag.names) {
        cases += fmt::format(" \\\n    \"{}[{}]{}\"", name, quoted(flag.help), value);
      }
    }
    cases += command.runs_program ? " '*:::program:_normal' ;;\n" : " '*:file:_files' ;;\n";
  }
  return fmt::format(R"(#compdef fiberscope
local -a subcommands=(
{})
if ((CURRENT == 2)); then
  _describe command subcommands
  return
fi
shift words
((CURRENT--))
case $words[1] in
{}esac
)",
                     names, cases);
}

std::string fish_completion(const Description& description) {
  std::string out;
  for (const CommandDescription& command : description.commands) {
    out += fmt::format("complete -c fiberscope -n __fish_use_subcommand -f -a {} -d '{}'\n",
                       command.name, escaped(command.help, "\\'"));
    for (const FlagDescription& flag : command.flags) {
      out +=
          fmt::format("complete -c fiberscope -n '__fish_seen_subcommand_from {}'", command.name);
      for (const std::string& name : flag.names) {
        out += name.starts_with("--") ? " -l " + name.substr(2) : " -s " + name.substr(1);
      }
      if (!flag.value.empty())
        out += takes_path(flag) ? " -r" : " -x -a '" + choices_of(flag) + "'";
      out += fmt::format(" -d '{}'\n", escaped(flag.help, "\\'"));
    }
  }
  return out;
}

}  // namespace

std::string describe(const Description& description, const std::string& format) {
  if (format == "man") return man_page(description);
  if (format == "markdown") return markdown_page(description);
  if (format == "bash") return bash_completion(description);
  if (format == "zsh") return zsh_completion(description);
  if (format == "fish") return fish_completion(description);
  throw Failure(Failure::kUsage, "expected man, markdown, bash, zsh or fish");
}

}  // namespace fiberscope
