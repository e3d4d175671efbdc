# A thunk that System V code calls, and that calls Windows x64 code. It has one fault.
#     struct Point { float x, y; }; int64_t put(void *map, struct Point at)
        .intel_syntax noprefix
        .globl  thunk
thunk:
        sub     rsp, 40                 # the home area, and alignment
        mov     rcx, rdi                # map
        movd    edx, xmm0               # at
        call    put
        add     rsp, 40
        ret
