# An x86-32 probe wrapper with one planted fault.
#
# signature: static void request(String url, int status)
#
#   as --32 wrapper.s -o wrapper.o
#   stubcheck check wrapper.o --signature 'static void request(String url, int status)'
#
# Java passes url in ecx and status in edx. The probe reads a pointer to
# url's text at [esp], and status at [esp+4].

        .intel_syntax noprefix
        .text

verified_entry:                         # a static method needs no class check
        mov     [esp-3*4096], eax       # bang the stack, three pages down
        push    ebp
        mov     ebp, esp
        sub     esp, 272                # two arguments, 256 bytes of text, padding
frame_complete:

        mov     dword ptr [esp], 0      # a null url arrives as 0
        test    ecx, ecx
        jz      .Lurl_done
        lea     eax, [esp+8]            # the buffer for the text
        mov     [esp], eax
        push    eax
        push    ecx
        call    get_utf                 # get_utf(url, buffer)
        add     esp, 8
.Lurl_done:

        mov     [esp+4], edx            # status

patch_offset:
        nop                             # DTrace writes its trap here
        leave
        ret
