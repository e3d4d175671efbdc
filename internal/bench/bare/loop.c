// The engine's limit: it makes the translations and runs that a script lists, with empty hooks, and checks nothing.
// The script is 32-bit words on standard input; script.go writes it.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unicorn/unicorn.h>

enum { MAP, LOAD, PATCH, WRITE, RUN };
enum { MOST_REGIONS = 16, LOADS_PER_ENGINE = 3000 };

static uc_engine *uc;
static struct region { uint32_t start, size, rights; uint8_t *bytes; } regions[MOST_REGIONS];
static int region_count;

static void check(uc_err err) {
    if (err != UC_ERR_OK) exit(fprintf(stderr, "%s\n", uc_strerror(err)));
}

static void on_instruction(uc_engine *uc, uint64_t pc, uint32_t size, void *user) {}
static void on_access(uc_engine *uc, uc_mem_type type, uint64_t address, int size, int64_t value, void *user) {}
static void on_interrupt(uc_engine *uc, uint32_t number, void *user) {}

static void attach(struct region *r) { check(uc_mem_map_ptr(uc, r->start, r->size, r->rights, r->bytes)); }

static void renew(void) {
    uc_hook hook;
    if (uc) uc_close(uc);
    check(uc_open(UC_ARCH_X86, UC_MODE_32, &uc));
    check(uc_ctl_exits_enable(uc));
    check(uc_hook_add(uc, &hook, UC_HOOK_CODE, on_instruction, NULL, (uint64_t)1, (uint64_t)0));
    check(uc_hook_add(uc, &hook, UC_HOOK_MEM_READ | UC_HOOK_MEM_WRITE, on_access, NULL, (uint64_t)1, (uint64_t)0));
    check(uc_hook_add(uc, &hook, UC_HOOK_INTR, on_interrupt, NULL, (uint64_t)1, (uint64_t)0));
    for (int i = 0; i < region_count; i++) attach(&regions[i]);
}

static void store(uint32_t address, const uint32_t *data, uint32_t size) {
    for (struct region *r = regions; r < regions + region_count; r++)
        if (address - r->start < r->size) memcpy(r->bytes + (address - r->start), data, size);
}

int main(void) {
    static int ids[] = {UC_X86_REG_EAX, UC_X86_REG_ECX, UC_X86_REG_EDX, UC_X86_REG_ESP};
    static uint32_t data[1 << 18];
    uint32_t head[3], loads = 0, runs = 0, loaded = 0;
    renew();
    while (fread_unlocked(head, sizeof head, 1, stdin) == 1) {
        uint32_t op = head[0], address = head[1], size = head[2];
        if (size > sizeof data || fread_unlocked(data, 4, (size + 3) / 4, stdin) != (size + 3) / 4) return 1;
        switch (op) {
        case MAP:
            regions[region_count] = (struct region){address, data[0], data[1], aligned_alloc(4096, data[0])};
            attach(&regions[region_count++]);
            break;
        case LOAD:
            if (++loads % LOADS_PER_ENGINE == 0) renew();
            if (loaded) check(uc_ctl_remove_cache(uc, (uint64_t)address, (uint64_t)address + loaded));
            store(address, data, loaded = size);
            break;
        case PATCH:
            store(address, data, size);
            check(uc_ctl_remove_cache(uc, (uint64_t)address, (uint64_t)address + size));
            break;
        case WRITE:
            store(address, data, size);
            break;
        case RUN:
            check(uc_reg_write_batch(uc, ids, (void *[]){data, data + 1, data + 2, data + 3}, 4));
            check(uc_emu_start(uc, address, 0, 0, 0));
            runs++;
        }
    }
    printf("%u\n", runs);
}
