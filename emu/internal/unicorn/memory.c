// Guest memory. Data gets its junk page by page, on first use.
#include "hooks.h"

#include <string.h>

static void make_junk(region *r) {
    uint64_t seed = r->start;
    for (int i = 0; i < JUNK_PERIOD; i++) {
        seed = seed * 6364136223846793005u + 1442695040888963407u;
        r->junk[i] = 1 + (uint32_t)(seed >> 33) % 254;
    }
}

void region_fill(region *r, uint64_t offset, uint64_t size) {
    for (uint64_t page = offset / PAGE; page * PAGE < offset + size; page++) {
        if (r->filled[page]) continue;
        if (r->junk[0] == 0) make_junk(r);
        for (uint64_t at = page * PAGE, end = at + PAGE; at < end;) {
            uint64_t phase = at % JUNK_PERIOD, count = JUNK_PERIOD - phase < end - at ? JUNK_PERIOD - phase : end - at;
            memcpy(r->bytes + at, r->junk + phase, count);
            at += count;
        }
        r->filled[page] = true;
    }
}

region *region_of(engine *e, uint64_t address, int size) {
    region *all = e->regions.items, *r = all + e->last_region;
    if (address - r->start >= r->size) {
        size_t low = 0, high = e->regions.count;
        while (high - low > 1) {
            size_t middle = (low + high) / 2;
            if (all[middle].start <= address) low = middle;
            else high = middle;
        }
        r = all + (e->last_region = low);
    }
    uint64_t offset = address - r->start;
    if (offset > r->size - size) return NULL;
    region_fill(r, offset, size);
    return r;
}

uc_err region_attach(engine *e, region *r) {
    // Even code is writable here: the engine checks rights unreliably, so the hooks do it.
    uint32_t rights = UC_PROT_READ | UC_PROT_WRITE | (r->executable ? UC_PROT_EXEC : 0);
    TRY(uc_mem_map_ptr(e->uc, r->start, r->size, rights, r->fetched));
    r->attached = true;
    return UC_ERR_OK;
}

uc_err region_detach(engine *e, region *r) {
    // Translations are filed under the engine's own offsets into memory, which a later region can reuse.
    if (r->executable) TRY(engine_forget_code(e, r->start, r->start + r->size));
    TRY(uc_mem_unmap(e->uc, r->start, r->size));
    r->attached = false;
    return UC_ERR_OK;
}

void unmask(engine *e, const region *r, uint64_t offset) {
    mask_again(e);
    e->unmasked = r->fetched + offset;
    memcpy(&e->masked, e->unmasked, 8);
    memcpy(e->unmasked, r->bytes + offset, 8);
}

void mask_again(engine *e) {
    if (e->unmasked) memcpy(e->unmasked, &e->masked, 8);
    e->unmasked = NULL;
}
