// An engine, and the hooks that record what it does. Go reads and writes these structures directly.
#ifndef STUBCHECK_ENGINE_H
#define STUBCHECK_ENGINE_H

#include <stdbool.h>
#include <stdint.h>
#include <unicorn/unicorn.h>

enum { ISA_I386, ISA_AMD64, ISA_ARM64 };

// Registers 0 to 31 are general and 32 to 63 vector.
enum { REG_FLAGS = 64, REG_FP_CONTROL, REG_COUNT };

typedef struct { uint64_t low, high; } value;

typedef struct { uint64_t pc, sp, fp; } step;

typedef struct {
    uint64_t address, value, old;
    uint32_t step;
    uint8_t size;
    bool write;
} mem_access;

typedef struct {
    value value;
    uint32_t step;
    uint8_t reg;
} change;

typedef struct {
    uint64_t start, size;
    uint8_t *bytes;
    bool executable;
} region;

enum { RULE_NONE, RULE_TARGET_IN_REG, RULE_TARGET_IN_MEMORY, RULE_ALIGNED, RULE_MXCSR, RULE_PLAIN_MXCSR, RULE_PLAIN_FLAGS, RULE_KEPT_FLAGS };

// What may run at one offset of the code. Nothing may if length is 0.
typedef struct { uint8_t length, rule, reg; } permit;

enum {
    STOP_NONE,
    STOP_GATE,
    STOP_NO_PERMIT,
    STOP_WRONG_LENGTH,
    STOP_TARGET,
    STOP_INTERRUPT,
    STOP_BAD_READ,
    STOP_BAD_WRITE,
    STOP_BAD_FETCH,
    STOP_CODE_WRITE,
    STOP_MISALIGNED,
    STOP_BAD_MXCSR,
    STOP_MODE,
    STOP_BUDGET,
    STOP_NO_MEMORY,
};

typedef struct {
    void *items;
    size_t count, capacity;
} list;

typedef struct {
    uc_engine *uc;
    uc_context *clean;
    int isa;

    value regs[REG_COUNT];   // Go's view: written to the engine at a start, read back at a stop
    value synced[REG_COUNT]; // what the engine holds
    value traced[REG_COUNT]; // as of the last change logged
    int reg_id[REG_COUNT];   // Unicorn's number for each, or 0
    int pc_id;
    int batch_count, batch_ids[REG_COUNT];
    void *batch_values[REG_COUNT];
    int frame_ids[2]; // SP and FP

    uint64_t base;
    list permits, gates, regions;
    list steps, accesses, changes;
    size_t budget;
    bool tracing;

    uint8_t rule; // of the running instruction, until its first access
    uint64_t kept_flags; // to put back after the running instruction, or 0
    int stop;
    uint64_t stop_address;
} engine;

uc_err engine_open(engine *e, int isa);
void engine_close(engine *e);
uc_err engine_run(engine *e, uint64_t pc);
uc_err engine_restore(engine *e);
uc_err engine_forget_code(engine *e, uint64_t start, uint64_t end);
uc_err engine_set_exits(engine *e, uint64_t *addresses, size_t count);
bool list_reserve(list *l, size_t item_size, size_t count);

#endif
