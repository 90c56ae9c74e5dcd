#include "heap/program_image.hpp"

#include <link.h>
#include <sys/mman.h>

#include <algorithm>
#include <span>

#include "platform/mapping.hpp"
#include "platform/units.hpp"

namespace oneside {
namespace {

dl_phdr_info executable() {
  dl_phdr_info first{};
  ::dl_iterate_phdr(
      [](dl_phdr_info* object, size_t, void* result) {
        *static_cast<dl_phdr_info*>(result) = *object;
        return 1;
      },
      &first);
  return first;
}

int protection_of(const ElfW(Phdr) & header) {
  return PROT_READ | ((header.p_flags & PF_W) != 0 ? PROT_WRITE : 0) |
         ((header.p_flags & PF_X) != 0 ? PROT_EXEC : 0);
}

}  // namespace

ProgramImage::ProgramImage() {
  const dl_phdr_info program = executable();
  const std::span headers(program.dlpi_phdr, program.dlpi_phnum);
  const size_t page = page_size();

  // The loader makes the start of the writable data read-only once it has relocated it.
  Range relro{};
  for (const auto& header : headers) {
    if (header.p_type == PT_GNU_RELRO) relro = {program.dlpi_addr + header.p_vaddr, header.p_memsz};
  }
  constants_.push_back(relro);

  for (const auto& header : headers) {
    if (header.p_type != PT_LOAD) continue;
    const uintptr_t start = program.dlpi_addr + header.p_vaddr;
    const uintptr_t end = start + header.p_memsz;
    const bool writable = (header.p_flags & PF_W) != 0;
    if (!writable) constants_.push_back({start, header.p_memsz});
    const bool has_relro = relro.begin < end && start < relro.begin + relro.bytes;
    const uintptr_t first = has_relro ? relro.begin + relro.bytes : start;
    if (first >= end || (!writable && variables_.empty())) continue;
    const uintptr_t begin = first / page * page;
    const uintptr_t loaded_end = std::max(begin, round_up(start + header.p_filesz, page));
    variables_.push_back({reinterpret_cast<char*>(begin), round_up(end, page) - begin,
                          loaded_end - begin, protection_of(header)});
  }
  while (!variables_.empty() && (variables_.back().protection & PROT_WRITE) == 0) {
    variables_.pop_back();
  }
}

bool ProgramImage::is_constant(const void* address, size_t bytes) const {
  return std::ranges::any_of(constants_, [&](const Range& range) {
    const size_t offset = reinterpret_cast<uintptr_t>(address) - range.begin;
    return offset < range.bytes && bytes <= range.bytes - offset;
  });
}

}  // namespace oneside
