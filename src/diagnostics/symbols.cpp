#include "diagnostics/symbols.hpp"

#include <cxxabi.h>
#include <elf.h>
#include <sys/auxv.h>

#include <cstdlib>
#include <fstream>
#include <memory>
#include <vector>

namespace oneside {
namespace {

/// The variables of the executable. dladdr() would see only the exported ones.
class Variables {
 public:
  Variables() {
    const std::vector<Elf64_Ehdr> header = read<Elf64_Ehdr>(0, 1);
    if (header.empty()) return;
    load_bias_ = ::getauxval(AT_ENTRY) - header[0].e_entry;
    const auto sections = read<Elf64_Shdr>(header[0].e_shoff, header[0].e_shnum);
    for (const Elf64_Shdr& section : sections) {
      if (section.sh_type != SHT_SYMTAB || section.sh_link >= sections.size()) continue;
      names_ = sections[section.sh_link].sh_offset;
      symbols_ = read<Elf64_Sym>(section.sh_offset, section.sh_size / sizeof(Elf64_Sym));
    }
    std::erase_if(symbols_,
                  [](const Elf64_Sym& s) { return ELF64_ST_TYPE(s.st_info) != STT_OBJECT; });
    symbols_.shrink_to_fit();
  }

  std::optional<Symbol> at(const void* address) const {
    for (const Elf64_Sym& symbol : symbols_) {
      const size_t offset = reinterpret_cast<uintptr_t>(address) - load_bias_ - symbol.st_value;
      if (offset < symbol.st_size) return Symbol{name_of(symbol), offset};
    }
    return std::nullopt;
  }

 private:
  static std::ifstream open_at(uint64_t offset) {
    std::ifstream file("/proc/self/exe", std::ios::binary);
    file.seekg(static_cast<std::streamoff>(offset));
    return file;
  }

  template <class T>
  static std::vector<T> read(uint64_t offset, size_t count) {
    std::vector<T> items(count);
    if (!open_at(offset).read(reinterpret_cast<char*>(items.data()), count * sizeof(T))) return {};
    return items;
  }

  std::string name_of(const Elf64_Sym& symbol) const {
    std::string name;
    std::getline(open_at(names_ + symbol.st_name), name, '\0');
    // A C compiler numbers a function's static variables.
    if (!name.starts_with("_Z")) return name.substr(0, name.find('.'));
    const std::unique_ptr<char, decltype(&std::free)> plain(
        abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), std::free);
    return plain ? plain.get() : name;
  }

  uintptr_t load_bias_ = 0;
  uint64_t names_ = 0;
  std::vector<Elf64_Sym> symbols_;
};

}  // namespace

std::optional<Symbol> variable_at(const void* address) {
  static const auto* const variables = new Variables;  // The watchdog runs on during exit.
  return variables->at(address);
}

}  // namespace oneside
