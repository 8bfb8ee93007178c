# Makes a C++ header of the numbers in recording.proto, so that a build needs no protoc.
#
# It reads only what that file uses: top-level messages and enums, with one declaration on a line.
# Any other line stops the build. The header has, in namespace fiberscope:
#
#   RecordKind, kRecordKinds         the fields of Chunk
#   field::stack_use::kUsedBytes     the number of a field, or of an enum's value
#   field::stack_use::Schema         pairs each number with the C++ member that has the field's name
#   field::stack_end::matches(end)   whether a C++ enum has the same values, and then `end`

# used_bytes and USED_BYTES both give kUsedBytes.
function(fiberscope_constant_name out words)
  string(TOLOWER ${words} words)
  string(REPLACE "_" ";" words ${words})
  set(name k)
  foreach(word IN LISTS words)
    string(SUBSTRING ${word} 0 1 initial)
    string(SUBSTRING ${word} 1 -1 rest)
    string(TOUPPER ${initial} initial)
    string(APPEND name ${initial}${rest})
  endforeach()
  set(${out} ${name} PARENT_SCOPE)
endfunction()

function(fiberscope_generate_schema proto header)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${proto})
  file(READ ${proto} text)
  # Semicolons and brackets would upset CMake's lists.
  string(REGEX REPLACE "//[^\n]*| \\[packed = true\\]|;" "" text "${text}")
  string(REPLACE "\n" ";" lines "${text}")

  set(namespaces "")
  set(block "")
  foreach(line IN LISTS lines)
    string(STRIP "${line}" line)
    if(line MATCHES "^$|^syntax |^package ")
      continue()
    elseif(block STREQUAL "" AND line MATCHES "^(message|enum) ([A-Za-z]+) {$")
      set(block ${CMAKE_MATCH_1})
      set(type ${CMAKE_MATCH_2})
      string(REGEX REPLACE "([a-z])([A-Z])" "\\1_\\2" namespace ${type})
      string(TOLOWER ${namespace} namespace)
      string(TOUPPER ${namespace}_ value_prefix)
      set(constants "")
      set(uses "")
      set(numbers "")
    elseif(NOT block STREQUAL "" AND line MATCHES
        "^((optional|repeated) [A-Za-z0-9]+ |${value_prefix})([A-Za-z0-9_]+) = ([0-9]+)$")
      set(member ${CMAKE_MATCH_3})
      set(number ${CMAKE_MATCH_4})
      if(number IN_LIST numbers)
        message(FATAL_ERROR "${proto}: ${type} uses the number ${number} twice")
      endif()
      list(APPEND numbers ${number})
      fiberscope_constant_name(constant ${member})
      string(APPEND constants "  ${constant} = ${number},\n")
      if(type STREQUAL "Chunk")
        string(APPEND uses "    RecordKind::${constant},\n")
      elseif(block STREQUAL "message")
        string(APPEND uses "    visit(${constant}, record.${member});\n")
      else()
        string(APPEND uses "      Enum::${constant} == Enum{${number}} &&\n")
      endif()
    elseif(NOT block STREQUAL "" AND line STREQUAL "}")
      if(type STREQUAL "Chunk")
        string(CONCAT kinds "enum class RecordKind : std::uint32_t {\n${constants}};\n"
          "inline constexpr RecordKind kRecordKinds[] = {\n${uses}};\n")
      else()
        string(APPEND namespaces
          "\nnamespace field::${namespace} {\nenum : std::uint32_t {\n${constants}};\n")
        if(block STREQUAL "message")
          string(APPEND namespaces "struct Schema {\n")
          if(kinds MATCHES " k${type} = ")
            string(APPEND namespaces "  static constexpr RecordKind kRecordKind = RecordKind::k${type};\n")
          endif()
          string(APPEND namespaces "  template <typename Record, typename Visit>\n"
            "  static void for_each_member(Record& record, Visit visit) {\n${uses}  }\n};\n")
        else()
          list(LENGTH numbers count)
          string(APPEND namespaces "template <typename Enum>\nconstexpr bool matches(Enum end) {\n"
            "  return\n${uses}      end == Enum{${count}};\n}\n")
        endif()
        string(APPEND namespaces "}  // namespace field::${namespace}\n")
      endif()
      set(block "")
    else()
      message(FATAL_ERROR "${proto}: generate.cmake cannot read the line `${line}`")
    endif()
  endforeach()

  file(CONFIGURE OUTPUT ${header} @ONLY CONTENT [[
// Made from recording/format/recording.proto by generate.cmake. Change those, not this.
#pragma once

#include <cstdint>

namespace fiberscope {

@kinds@@namespaces@
}  // namespace fiberscope
]])
endfunction()
