// An ELF file, the bitcode that it embeds, and the name of a module's producer.
#include "jit/pointers/formats.h"
#include "jit/read/producer.h"
#include "tests/fuzz/fuzz.h"

#include <elf.h>
#include <string.h>

static void read_producer(pool *p, void *module) {
  const byte_range *bytes = module;
  jit_refuse_newer(p, (jit_source){(const char *)bytes->at, bytes->size, "module"});
}

static void read_modules(byte_range rest) {
  (void)pool_run(read_producer, &rest);
  for (byte_range module; (module = bitcode_take_module(&rest)).at;) touch(module.at, module.size);
}

static void read_symbols(elf_symbols symbols) {
  elf_symbol symbol;
  for (size_t i = 0; elf_symbol_at(symbols, i, &symbol); i++) touch(symbol.name, strlen(symbol.name) + 1);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  elf_file file;
  elf_section section;
  read_modules((byte_range){bytes, size});
  if (!elf_open((byte_range){bytes, size}, &file)) return 0;
  for (size_t i = 0; elf_section_at(&file, i, &section); i++) {
    uint64_t address = 0;
    size_t symbol = 0;
    touch(section.name, strlen(section.name) + 1);
    touch(section.bytes.at, section.bytes.size);
    for (size_t k = 0; elf_relocation_at(&section, k, &address, &symbol);) k++;
  }
  read_symbols(elf_symbols_of(&file, SHT_SYMTAB));
  read_symbols(elf_symbols_of(&file, SHT_DYNSYM));
  const byte_range embedded = elf_section_named(&file, ".llvmbc");
  if (embedded.at) read_modules(embedded);
  return 0;
}
