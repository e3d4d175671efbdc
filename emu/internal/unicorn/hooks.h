// What engine.c and hooks.c share.
#ifndef STUBCHECK_HOOKS_H
#define STUBCHECK_HOOKS_H

#include "engine.h"

uc_err add_hooks(engine *e);

// read_registers refreshes e->synced.
void read_registers(engine *e);

// log_changes logs how e->synced differs from e->traced, as the work of the last step.
void log_changes(engine *e);

// mend_flags undoes what version 2.1 does to the flags in pushf and in a repeated move.
void mend_flags(engine *e);

static inline bool same_value(value a, value b) { return a.low == b.low && a.high == b.high; }

#endif
