// Stands in for NVRTC. It builds a program as a library for this machine, and gives its path as
// the machine code. The build defines COMPILE, a command line, and CACHE, a folder.

#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <fstream>
#include <regex>
#include <string>

namespace {

struct Program {
  std::string source, library;
};

constexpr int SUCCESS = 0, COMPILATION_FAILED = 6;

}  // namespace

extern "C" {

int nvrtcCreateProgram(Program **program, const char *source, const char *, int, void *, void *) {
  *program = new Program{source, ""};
  return SUCCESS;
}

int nvrtcCompileProgram(Program *program, int count, const char **options) {
  std::string source = program->source, flags;
  const std::regex kernel(R"(\nKERNEL(?: __launch_bounds__\(.*\))?\s+(\w+)\()");
  for (std::sregex_iterator match(program->source.begin(), program->source.end(), kernel), end;
       match != end; ++match) {
    const std::string name = (*match)[1];
    source += "KERNEL entry_" + name + "(void **pointers) { call(" + name + ", pointers); }\n";
  }
  for (const std::string option : std::vector(options, options + count)) {
    if (option.starts_with("-D")) flags += " " + option;
    if (option == "--fmad=false") flags += " -ffp-contract=off";
  }

  program->library = CACHE "/" + std::to_string(std::hash<std::string>()(source + flags)) + ".so";
  if (std::filesystem::exists(program->library)) return SUCCESS;
  // Other processes may be building the same library.
  const std::string draft = program->library + "." + std::to_string(gettid());
  std::ofstream(draft + ".cpp") << source;
  if (std::system((COMPILE + flags + " '" + draft + ".cpp' -o '" + draft + "'").c_str()) != 0) {
    return COMPILATION_FAILED;
  }
  std::filesystem::rename(draft, program->library);
  return SUCCESS;
}

int nvrtcGetCUBINSize(Program *program, size_t *size) {
  *size = program->library.size() + 1;
  return SUCCESS;
}

int nvrtcGetCUBIN(Program *program, char *code) {
  std::strcpy(code, program->library.c_str());
  return SUCCESS;
}

// The compiler has written to standard error.
int nvrtcGetProgramLogSize(Program *, size_t *size) {
  *size = 0;
  return SUCCESS;
}

int nvrtcGetProgramLog(Program *, char *) { return SUCCESS; }

int nvrtcDestroyProgram(Program **program) {
  delete *program;
  return SUCCESS;
}
}
