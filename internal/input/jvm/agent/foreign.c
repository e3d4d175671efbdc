// The part of the agent that has Java's linker make downcall and upcall stubs. It follows agent.c.
// linktext.go describes the text of a request. No stub runs.

#define FOREIGN "java/lang/foreign/"
#define LAYOUT "L" FOREIGN "MemoryLayout;"
#define DESCRIPTOR "L" FOREIGN "FunctionDescriptor;"
#define OPTION "L" FOREIGN "Linker$Option;"
#define HANDLE "Ljava/lang/invoke/MethodHandle;"
#define TYPE "Ljava/lang/invoke/MethodType;"
#define CACHE "Ljdk/internal/foreign/abi/SoftReferenceCache;"

// Once the linker has thrown, these two do nothing, so that a request need look only at its end.
static jobject call_static(JNIEnv *env, const char *class_name, const char *name, const char *descriptor, ...) {
  if ((*env)->ExceptionCheck(env)) return NULL;
  jclass class = FOUND((*env)->FindClass(env, class_name));
  jmethodID method = FOUND((*env)->GetStaticMethodID(env, class, name, descriptor));
  va_list args;
  va_start(args, descriptor);
  jobject result = (*env)->CallStaticObjectMethodV(env, class, method, args);
  va_end(args);
  return (*env)->ExceptionCheck(env) ? NULL : result;
}

static jobject call(JNIEnv *env, jobject receiver, const char *name, const char *descriptor, ...) {
  if ((*env)->ExceptionCheck(env)) return NULL;
  jmethodID method = FOUND((*env)->GetMethodID(env, (*env)->GetObjectClass(env, receiver), name, descriptor));
  va_list args;
  va_start(args, descriptor);
  jobject result = (*env)->CallObjectMethodV(env, receiver, method, args);
  va_end(args);
  return (*env)->ExceptionCheck(env) ? NULL : result;
}

static jfieldID field_of(JNIEnv *env, jobject object, const char *name, const char *type) {
  return FOUND((*env)->GetFieldID(env, (*env)->GetObjectClass(env, object), name, type));
}

static jobject get(JNIEnv *env, jobject object, const char *name, const char *type) {
  return FOUND((*env)->GetObjectField(env, object, field_of(env, object, name, type)));
}

static jobject get_static(JNIEnv *env, const char *class_name, const char *name, const char *type) {
  if ((*env)->ExceptionCheck(env)) return NULL;
  jclass class = FOUND((*env)->FindClass(env, class_name));
  return FOUND((*env)->GetStaticObjectField(env, class, FOUND((*env)->GetStaticFieldID(env, class, name, type))));
}

static jobjectArray array_of(JNIEnv *env, const char *class_name, jobject *elements, int count) {
  if ((*env)->ExceptionCheck(env)) return NULL;
  jobjectArray array = FOUND((*env)->NewObjectArray(env, count, FOUND((*env)->FindClass(env, class_name)), NULL));
  for (int i = 0; i < count; i++) (*env)->SetObjectArrayElement(env, array, i, elements[i]);
  return array;
}

static jobject read_layout(JNIEnv *env, char **text);

// Reads layouts up to a closing parenthesis.
static jobjectArray read_layouts(JNIEnv *env, char **text) {
  jobject *members = calloc(strlen(*text) + 1, sizeof(jobject));
  if (!members) fail("allocate memory");
  int count = 0;
  while (**text != ')') members[count++] = read_layout(env, text);
  ++*text;
  jobjectArray array = array_of(env, FOREIGN "MemoryLayout", members, count);
  free(members);
  return array;
}

static jobject read_layout(JNIEnv *env, char **text) {
#define SCALAR(letter, name, type) \
  case letter: return get_static(env, FOREIGN "ValueLayout", name, "L" FOREIGN type ";")
  switch (*(*text)++) {
    SCALAR('Z', "JAVA_BOOLEAN", "ValueLayout$OfBoolean");
    SCALAR('B', "JAVA_BYTE", "ValueLayout$OfByte");
    SCALAR('C', "JAVA_CHAR", "ValueLayout$OfChar");
    SCALAR('S', "JAVA_SHORT", "ValueLayout$OfShort");
    SCALAR('I', "JAVA_INT", "ValueLayout$OfInt");
    SCALAR('J', "JAVA_LONG", "ValueLayout$OfLong");
    SCALAR('F', "JAVA_FLOAT", "ValueLayout$OfFloat");
    SCALAR('D', "JAVA_DOUBLE", "ValueLayout$OfDouble");
    SCALAR('P', "ADDRESS", "AddressLayout");
  case 's':
    return call_static(env, FOREIGN "MemoryLayout", "structLayout", "([" LAYOUT ")L" FOREIGN "StructLayout;", read_layouts(env, text));
  case 'u':
    return call_static(env, FOREIGN "MemoryLayout", "unionLayout", "([" LAYOUT ")L" FOREIGN "UnionLayout;", read_layouts(env, text));
  case 'x':
    return call_static(env, FOREIGN "MemoryLayout", "paddingLayout", "(J)L" FOREIGN "PaddingLayout;", (jlong)strtoll(*text, text, 10));
  case '[': {
    jlong length = strtoll(*text, text, 10);
    return call_static(env, FOREIGN "MemoryLayout", "sequenceLayout", "(J" LAYOUT ")L" FOREIGN "SequenceLayout;", length, read_layout(env, text));
  }
  }
  fail("read a layout");
  return NULL;
}

static jobject read_descriptor(JNIEnv *env, char **text) {
  jobjectArray params = read_layouts(env, text);
  if (!**text) return call_static(env, FOREIGN "FunctionDescriptor", "ofVoid", "([" LAYOUT ")" DESCRIPTOR, params);
  return call_static(env, FOREIGN "FunctionDescriptor", "of", "(" LAYOUT "[" LAYOUT ")" DESCRIPTOR, read_layout(env, text), params);
}

static jobject emptied(JNIEnv *env, jobject cache) {
  jobject map = get(env, cache, "cache", "Ljava/util/Map;");
  (*env)->CallVoidMethod(env, map, FOUND((*env)->GetMethodID(env, (*env)->GetObjectClass(env, map), "clear", "()V")));
  must_not_throw(env, "empty a cache");
  return map;
}

// No API names a handle's stub, and equal handles share one. With the linker's caches emptied, it is the only one in them.
static uint64_t link_downcall(JNIEnv *env, jobject linker, jobject descriptor, jobjectArray options, jobject *type) {
  emptied(env, get(env, linker, "DOWNCALL_CACHE", CACHE));
  jobject stubs = emptied(env, get_static(env, "jdk/internal/foreign/abi/NativeEntryPoint", "NEP_CACHE", CACHE));
  jobject handle = call(env, linker, "downcallHandle", "(" DESCRIPTOR "[" OPTION ")" HANDLE, descriptor, options);
  if (!handle) return 0;
  FOUND((*env)->NewGlobalRef(env, handle)); // which keeps the stub from being freed
  jobjectArray nodes = FOUND(call(env, call(env, stubs, "values", "()Ljava/util/Collection;"), "toArray", "()[Ljava/lang/Object;"));
  if ((*env)->GetArrayLength(env, nodes) != 1) fail("tell which stub a downcall has");
  jobject reference = get(env, (*env)->GetObjectArrayElement(env, nodes, 0), "ref", "Ljava/lang/ref/SoftReference;");
  jobject entry = FOUND(call(env, reference, "get", "()Ljava/lang/Object;"));
  *type = get(env, entry, "methodType", TYPE);
  return (*env)->GetLongField(env, entry, field_of(env, entry, "downcallStubAddress", "J"));
}

static uint64_t link_upcall(JNIEnv *env, jobject linker, jobject descriptor, jobjectArray options) {
  jobject target = call_static(env, "java/lang/invoke/MethodHandles", "empty", "(" TYPE ")" HANDLE, call(env, descriptor, "toMethodType", "()" TYPE));
  jobject arena = call_static(env, FOREIGN "Arena", "global", "()L" FOREIGN "Arena;");
  jobject stub = call(env, linker, "upcallStub", "(" HANDLE DESCRIPTOR "L" FOREIGN "Arena;[" OPTION ")L" FOREIGN "MemorySegment;", target, descriptor, arena, options);
  return stub ? (*env)->GetLongField(env, stub, field_of(env, stub, "min", "J")) : 0;
}

static const char *text_of(JNIEnv *env, jobject object, const char *method) {
  return FOUND((char *)(*env)->GetStringUTFChars(env, FOUND(call(env, object, method, "()Ljava/lang/String;")), NULL));
}

// The answer is the stub's address, with a downcall's descriptor; or 0, with the reason.
static void answer_link(JNIEnv *env, char *text) {
  int upcall, captures, critical, heap, first_variadic, start, count = 0;
  if (sscanf(text, "%d %d %d %d %d (%n", &upcall, &captures, &critical, &heap, &first_variadic, &start) != 5) fail("read a request");
  if ((*env)->PushLocalFrame(env, 64 + 4 * strlen(text)) != JNI_OK) fail("allocate memory");
  jobject options[3], linker = FOUND(call_static(env, FOREIGN "Linker", "nativeLinker", "()L" FOREIGN "Linker;"));
  if (captures) {
    jobject name = FOUND((*env)->NewStringUTF(env, "errno"));
    options[count++] = call_static(env, FOREIGN "Linker$Option", "captureCallState", "([Ljava/lang/String;)" OPTION, array_of(env, "java/lang/String", &name, 1));
  }
  if (critical) options[count++] = call_static(env, FOREIGN "Linker$Option", "critical", "(Z)" OPTION, heap);
  if (first_variadic >= 0) options[count++] = call_static(env, FOREIGN "Linker$Option", "firstVariadicArg", "(I)" OPTION, first_variadic);
  text += start;
  jobject descriptor = read_descriptor(env, &text), all = array_of(env, FOREIGN "Linker$Option", options, count);
  jobject type = NULL;
  uint64_t address = !all ? 0 : upcall ? link_upcall(env, linker, descriptor, all) : link_downcall(env, linker, descriptor, all, &type);

  jthrowable refusal = (*env)->ExceptionOccurred(env);
  (*env)->ExceptionClear(env);
  send_text(ANSWER, address, 0, refusal ? text_of(env, refusal, "toString") : type ? text_of(env, type, "descriptorString") : "");
  (*env)->PopLocalFrame(env, NULL);
}

static void answer_handle_type(JNIEnv *env, jobject handle) {
  if ((*env)->PushLocalFrame(env, 16) != JNI_OK) fail("allocate memory");
  send_text(ANSWER, 0, 0, text_of(env, call(env, handle, "type", "()" TYPE), "descriptorString"));
  (*env)->PopLocalFrame(env, NULL);
}
