#include "heap/program_image.hpp"

#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <span>
#include <string_view>

#include "platform/error.hpp"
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

uint64_t extend_hash(uint64_t hash, const void* data, size_t bytes) {
  return (hash + std::hash<std::string_view>()({static_cast<const char*>(data), bytes})) *
         0x9e3779b97f4a7c15U;
}

uint64_t hash_of_segments(std::span<const ElfW(Phdr)> headers) {
  uint64_t hash = 0;
  for (const auto& header : headers) {
    const uint64_t place[] = {header.p_vaddr, header.p_filesz, header.p_memsz, header.p_flags};
    if (header.p_type == PT_LOAD) hash = extend_hash(hash, place, sizeof place);
  }
  return hash;
}

/// None if it cannot be read, or if the program was started through the loader.
Descriptor open_executable(std::span<const ElfW(Phdr)> headers) {
  Descriptor file(::open("/proc/self/exe", O_RDONLY | O_CLOEXEC));
  ElfW(Ehdr) first{};
  std::vector<char> found(headers.size_bytes());
  const bool same = ::pread(file.get(), &first, sizeof first, 0) > 0 &&
                    ::pread(file.get(), found.data(), found.size(), first.e_phoff) > 0 &&
                    std::memcmp(found.data(), headers.data(), found.size()) == 0;
  return same ? std::move(file) : Descriptor();
}

/// Clears what tools change without changing the program, in `piece`, which is at `offset` in the
/// file.
void clear_notes_and_headers(std::span<char> piece, size_t offset,
                             std::span<const ElfW(Phdr)> headers) {
  const auto clear = [&](size_t begin, size_t bytes) {
    const auto within = [&](size_t at) {
      return piece.begin() + (std::clamp(at, offset, offset + piece.size()) - offset);
    };
    std::fill(within(begin), within(begin + bytes), 0);
  };
  clear(0, sizeof(ElfW(Ehdr)));
  for (const auto& header : headers) {
    if (header.p_type == PT_NOTE || header.p_type == PT_PHDR)
      clear(header.p_offset, header.p_filesz);
  }
}

}  // namespace

uint64_t hash_of_build_id() {
  const dl_phdr_info program = executable();
  const std::span headers(program.dlpi_phdr, program.dlpi_phnum);
  for (const auto& header : headers) {
    if (header.p_type != PT_NOTE) continue;
    const auto* const notes = reinterpret_cast<const char*>(program.dlpi_addr + header.p_vaddr);
    const size_t alignment = header.p_align == 8 ? 8 : 4;
    for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= header.p_filesz;) {
      const auto& note = *reinterpret_cast<const ElfW(Nhdr)*>(notes + at);
      const size_t body = round_up(at + sizeof note + note.n_namesz, alignment);
      if (body + note.n_descsz > header.p_filesz) break;
      if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof ELF_NOTE_GNU &&
          std::memcmp(notes + at + sizeof note, ELF_NOTE_GNU, note.n_namesz) == 0) {
        return extend_hash(hash_of_segments(headers), notes + body, note.n_descsz);
      }
      at = round_up(body + note.n_descsz, alignment);
    }
  }
  return 0;
}

// The file is the better witness: in memory, variables have changed and a debugger may have put
// breakpoints in the code. The read-only pages hold a sanitizer's red zones, so it must not watch.
[[gnu::no_sanitize_address]] uint64_t hash_of_program() {
  const dl_phdr_info program = executable();
  const std::span headers(program.dlpi_phdr, program.dlpi_phnum);
  const Descriptor file = open_executable(headers);
  std::vector<char> buffer(64 * KiB);
  uint64_t hash = hash_of_segments(headers);
  for (const auto& header : headers) {
    const bool is_constant = (header.p_flags & (PF_R | PF_W)) == PF_R;
    if (header.p_type != PT_LOAD || !(file || is_constant)) continue;
    const auto* const loaded = reinterpret_cast<volatile char*>(program.dlpi_addr + header.p_vaddr);
    for (size_t at = 0; at < header.p_filesz; at += buffer.size()) {
      const std::span piece(buffer.data(), std::min(buffer.size(), header.p_filesz - at));
      if (!file) {
        for (size_t i = 0; i < piece.size(); ++i) piece[i] = loaded[at + i];
      } else if (::pread(file.get(), piece.data(), piece.size(), header.p_offset + at) < 0) {
        fail_errno("read the program's executable");
      }
      clear_notes_and_headers(piece, header.p_offset + at, headers);
      hash = extend_hash(hash, piece.data(), piece.size());
    }
  }
  return hash;
}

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
  const uintptr_t relro_page = relro.begin / page * page;
  const size_t relro_bytes = round_up(relro.begin + relro.bytes, page) - relro_page;
  relocated_ = {reinterpret_cast<char*>(relro_page), relro_bytes, relro_bytes, PROT_READ};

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
