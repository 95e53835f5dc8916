#include "ffi.h"

#include "core/threads.h"

#include <R_ext/Rdynload.h>
#include <R_ext/Visibility.h>

#define DEFINE_ENTRY(name)                                                                         \
  static SEXP ffi_##name(SEXP arguments) {                                                         \
    return ffi_run(name##_body, arguments);                                                        \
  }
FFI_ENTRY_POINTS(DEFINE_ENTRY)

/* The cast through void (*)(void) tells the compiler that the change of type is meant. */
#define REGISTER_ENTRY(name) {"ffi_" #name, (DL_FUNC)(void (*)(void))ffi_##name, 1},
static const R_CallMethodDef entries[] = {FFI_ENTRY_POINTS(REGISTER_ENTRY){NULL, NULL, 0}};

attribute_visible void R_init_karush(DllInfo *library) {
  R_registerRoutines(library, NULL, entries, NULL, NULL);
  R_useDynamicSymbols(library, FALSE);
  R_forceSymbols(library, TRUE);
  threads_note_process();
}
