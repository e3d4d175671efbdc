// Prints the thunk that asmjit's Compiler makes for each line such as "amd64 sysv win64 i32 f64 -> u8":
// its code in hex, and the offset from which that is only data. If asmjit refuses, it prints "refused" and the reason.
// The arguments are the addresses of the code and of its target.
#include <asmjit/arm/a64compiler.h>
#include <asmjit/x86.h>

#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <iostream>
#include <map>
#include <sstream>
#include <vector>

using namespace asmjit;

struct Convention {
	CallConvId id;
	Platform platform;
	PlatformABI abi;
};

static const std::map<std::string, Convention> conventions = {
	{"sysv", {CallConvId::kX64SystemV, Platform::kLinux, PlatformABI::kGNU}},
	{"win64", {CallConvId::kX64Windows, Platform::kWindows, PlatformABI::kMSVC}},
	{"sysv-i386", {CallConvId::kCDecl, Platform::kLinux, PlatformABI::kGNU}},
	{"win32-cdecl", {CallConvId::kCDecl, Platform::kWindows, PlatformABI::kMSVC}},
	{"win32-stdcall", {CallConvId::kStdCall, Platform::kWindows, PlatformABI::kMSVC}},
	{"win32-fastcall", {CallConvId::kFastCall, Platform::kWindows, PlatformABI::kMSVC}},
	{"aapcs64", {CallConvId::kCDecl, Platform::kLinux, PlatformABI::kGNU}},
	{"apple-arm64", {CallConvId::kCDecl, Platform::kOSX, PlatformABI::kUnknown}},
};

static const std::map<std::string, Arch> architectures = {{"i386", Arch::kX86}, {"amd64", Arch::kX64}, {"arm64", Arch::kAArch64}};

static const std::map<std::string, TypeId> types = {
	{"i8", TypeId::kInt8}, {"i16", TypeId::kInt16}, {"i32", TypeId::kInt32}, {"i64", TypeId::kInt64},
	{"u8", TypeId::kUInt8}, {"u16", TypeId::kUInt16}, {"u32", TypeId::kUInt32}, {"u64", TypeId::kUInt64},
	{"f32", TypeId::kFloat32}, {"f64", TypeId::kFloat64}, {"v128", TypeId::kFloat32x4},
	{"p32", TypeId::kUIntPtr}, {"p64", TypeId::kUIntPtr},
};

struct FirstError : ErrorHandler {
	Error error = kErrorOk;
	void handleError(Error e, const char *, BaseEmitter *) override { error = error ? error : e; }
};

// A value has one virtual register, or two if it is a 64-bit integer on i386.
static std::vector<BaseReg> registersFor(BaseCompiler &cc, TypeId type) {
	bool isPair = cc.is32Bit() && (type == TypeId::kInt64 || type == TypeId::kUInt64);
	if (cc.environment().isFamilyX86() && TypeUtils::isFloat(type)) // as newXmmSs and newXmmSd have it
		type = type == TypeId::kFloat32 ? TypeId::kFloat32x1 : TypeId::kFloat64x1;
	std::vector<BaseReg> registers(isPair ? 2 : 1);
	for (BaseReg &r : registers)
		cc._newReg(&r, isPair ? TypeId::kUInt32 : type);
	return registers;
}

static InvokeNode *invoke(x86::Compiler &cc, uint64_t target, const FuncSignature &signature) {
	InvokeNode *call = nullptr;
	cc.invoke(&call, target, signature);
	return call;
}

static InvokeNode *invoke(a64::Compiler &cc, uint64_t target, const FuncSignature &signature) {
	InvokeNode *call = nullptr;
	a64::Gp address = cc.newUIntPtr();
	cc.mov(address, target);
	cc.invoke(&call, address, signature);
	return call;
}

template <class Compiler> static void emitThunk(CodeHolder &code, const FuncSignature &from, const FuncSignature &to, uint64_t target) {
	Compiler cc(&code);
	FuncNode *thunk = cc.addFunc(from);
	InvokeNode *call = thunk ? invoke(cc, target, to) : nullptr;
	if (!call)
		return;
	for (uint32_t i = 0; i < from.argCount(); i++) {
		std::vector<BaseReg> parts = registersFor(cc, from.arg(i));
		for (size_t part = 0; part < parts.size(); part++) {
			thunk->setArg(i, part, parts[part]);
			call->setArg(i, part, parts[part]);
		}
	}
	if (from.hasRet()) {
		std::vector<BaseReg> parts = registersFor(cc, from.ret());
		for (size_t part = 0; part < parts.size(); part++)
			call->setRet(part, parts[part]);
		parts.size() == 2 ? cc.ret(parts[0], parts[1]) : cc.ret(parts[0]);
	}
	cc.endFunc();
	cc.finalize();
}

static void answer(std::istringstream words, uint64_t base, uint64_t target) {
	std::string isa, fromName, toName, word;
	words >> isa >> fromName >> toName;
	const Convention &system = conventions.at(fromName);
	FuncSignatureBuilder from(system.id), to(conventions.at(toName).id);
	while (words >> word && word != "->") {
		from.addArg(types.at(word));
		to.addArg(types.at(word));
	}
	if (words >> word) {
		from.setRet(types.at(word));
		to.setRet(types.at(word));
	}

	CodeHolder code;
	FirstError first;
	code.init(Environment(architectures.at(isa), SubArch::kUnknown, Vendor::kUnknown, system.platform, system.abi));
	code.setErrorHandler(&first);
	(isa == "arm64" ? emitThunk<a64::Compiler> : emitThunk<x86::Compiler>)(code, from, to, target);
	if (Error error = first.error ?: code.flatten() ?: code.resolveUnresolvedLinks() ?: code.relocateToBase(base)) {
		printf("refused %s\n", DebugUtils::errorAsString(error));
		return;
	}
	std::vector<uint8_t> bytes(code.codeSize());
	code.copyFlattenedData(bytes.data(), bytes.size(), CopySectionFlags::kPadSectionBuffer);
	for (uint8_t b : bytes)
		printf("%02x", b);
	printf(" %zu\n", code.textSection()->bufferSize());
}

static sigjmp_buf nextLine;

int main(int, char **argv) {
	signal(SIGABRT, [](int) { siglongjmp(nextLine, 1); }); // Debian builds asmjit with its assertions
	for (std::string line; std::getline(std::cin, line);) {
		if (sigsetjmp(nextLine, 1))
			puts("refused by an assertion");
		else
			answer(std::istringstream(line), std::stoull(argv[1], nullptr, 0), std::stoull(argv[2], nullptr, 0));
	}
}
