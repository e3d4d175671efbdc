// Package conformance compares stubcheck with outside oracles: clang, LLVM's assembler and linker,
// the real CPU, qemu-user and a JDK. Its tests need the build tag "conformance" and an x86-64 Linux host,
// and fail if a tool is missing. Run them with `make conformance`.
package conformance
