# Writes FILES, named relative to ROOT, into the C++ source OUTPUT. See page_files.hpp.
set(entries "")
foreach(file IN LISTS FILES)
  file(RELATIVE_PATH name ${ROOT} ${file})
  file(READ ${file} text)
  string(APPEND entries "      {\"${name}\", R\"embedded(${text})embedded\"},\n")
endforeach()

file(WRITE ${OUTPUT} "#include \"page_files.hpp\"

std::span<const fiberscope::PageFile> fiberscope::page_files() {
  static const PageFile kFiles[] = {
${entries}  };
  return kFiles;
}
")
