// Stands in for NVRTC. It builds a program as a library for this machine, and gives its own major
// version and that library's path as the machine code. A copy named libnvrtc.so.13 is version 13.
// The build defines COMPILE, a command line, and CACHE, a folder.

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cstring>
#include <fstream>
#include <string>
#include <vector>

namespace {

struct Program {
  std::string source, machine_code;
};

constexpr int SUCCESS = 0, COMPILATION_FAILED = 6;

std::string version() {
  Dl_info self;
  dladdr(reinterpret_cast<void *>(version), &self);
  return std::strrchr(self.dli_fname, '.') + 1;
}

// An `Entry` for each kernel. A kernel's name is the last word before its arguments.
std::string entries(const std::string &source) {
  std::string entries;
  for (size_t at = 0; (at = source.find("\nKERNEL ", at)) != source.npos;) {
    at = source.find('(', at);
    if (source.substr(0, at).ends_with("__launch_bounds__")) at = source.find('(', at + 1);
    const size_t first = source.rfind(' ', at) + 1;
    const std::string name = source.substr(first, at - first);
    entries += "KERNEL entry_" + name + "(void **pointers) { call(" + name + ", pointers); }\n";
  }
  return entries;
}

// Builds a library, unless another thread or process has. A killed build leaves only a draft.
bool build(const std::string &library, const std::string &source, const std::string &flags) {
  const int lock = open((library + ".lock").c_str(), O_CREAT | O_WRONLY, 0600);
  flock(lock, LOCK_EX);
  bool is_built = access(library.c_str(), F_OK) == 0;
  if (!is_built) {
    std::ofstream(library + ".cpp") << source;
    const std::string draft = library + ".draft";
    const std::string command = COMPILE + flags + " '" + library + ".cpp' -o '" + draft + "'";
    is_built = std::system(command.c_str()) == 0 && rename(draft.c_str(), library.c_str()) == 0;
  }
  flock(lock, LOCK_UN);
  close(lock);
  return is_built;
}

}  // namespace

extern "C" {

int nvrtcCreateProgram(Program **program, const char *source, const char *, int, void *, void *) {
  *program = new Program{source, ""};
  return SUCCESS;
}

int nvrtcCompileProgram(Program *program, int count, const char **options) {
  const std::string source = program->source + entries(program->source);
  std::string flags;
  for (const std::string option : std::vector(options, options + count)) {
    if (option.starts_with("-D")) flags += " " + option;
    if (option == "--fmad=false") flags += " -ffp-contract=off";
  }

  const std::string library =
      CACHE "/" + std::to_string(std::hash<std::string>()(source + flags)) + ".so";
  program->machine_code = version() + library;
  return build(library, source, flags) ? SUCCESS : COMPILATION_FAILED;
}

int nvrtcGetCUBINSize(Program *program, size_t *size) {
  *size = program->machine_code.size() + 1;
  return SUCCESS;
}

int nvrtcGetCUBIN(Program *program, char *code) {
  std::strcpy(code, program->machine_code.c_str());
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
