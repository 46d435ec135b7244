/* Compares agent/runtimes/python/layout.c with an interpreter's own headers, and prints each offset that differs. */
#if __has_include(<Python.h>) /* the tests say which; the linter has none */
#define Py_BUILD_CORE
#include <Python.h>
#include <frameobject.h>
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#include <stddef.h>
#if PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif
#if PY_MINOR_VERSION >= 13
#include <internal/pycore_genobject.h>
#endif
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe.h>
#endif

#include "agent/runtimes/python/layout.h"
#include "agent/runtimes/python/tasks/objects.h"

#define CHECK(name, value) (void)(layout.at.name == (value) || printf(#name " is %zu\n", value))
#define FIELD(name, type, field) CHECK(name, offsetof(type, field))

/* What tasks are read by is fixed when the agent is built. */
#define AFTER_HEADER(bytes, type, field) _Static_assert(sizeof(PyObject) + (bytes) == offsetof(type, field), #field)
#define WORD(index, type, field) AFTER_HEADER((index) * sizeof(void *), type, field)
#define AT(bytes, type, field) _Static_assert((bytes) == offsetof(type, field), #field)
WORD(TYPE_NAME, PyTypeObject, tp_name);
WORD(TYPE_BASIC_SIZE, PyTypeObject, tp_basicsize);
WORD(TYPE_DEALLOC, PyTypeObject, tp_dealloc);
WORD(TYPE_NEW, PyTypeObject, tp_new);
WORD(MODULE_DEFINITION_SLOTS, PyModuleDef, m_slots);
WORD(METHOD_DESCRIPTOR_DEFINITION, PyMethodDescrObject, d_method);
WORD(BUILT_IN_FUNCTION_SELF, PyCFunctionObject, m_self);
_Static_assert(MODULE_SLOT_EXEC == Py_mod_exec, "");
#if PY_MINOR_VERSION < 11
WORD(GENERATOR_FRAME, PyCoroObject, cr_frame);
#else
WORD(FRAME_OBJECT_FRAME, PyFrameObject, f_frame);
AFTER_HEADER(GENERATOR_STATE(PY_MINOR_VERSION), PyCoroObject, cr_frame_state);
AFTER_HEADER(GENERATOR_OWN_FRAME(PY_MINOR_VERSION), PyCoroObject, cr_iframe);
_Static_assert(FRAME_OF_GENERATOR == (int)FRAME_OWNED_BY_GENERATOR && FRAME_EXECUTING == 0, "");
#endif
#if PY_MINOR_VERSION == 9
AT(FRAME_TOP_IN_3_9, PyFrameObject, f_stacktop);
#elif PY_MINOR_VERSION == 10
AT(FRAME_DEPTH_IN_3_10, PyFrameObject, f_stackdepth);
AT(FRAME_STATE_IN_3_10, PyFrameObject, f_state);
#elif PY_MINOR_VERSION < 14
AT(FRAME_TOP, _PyInterpreterFrame, stacktop);
AT(FRAME_VALUES, _PyInterpreterFrame, localsplus);
#else
AT(FRAME_TOP, _PyInterpreterFrame, stackpointer);
#endif
#if PY_MINOR_VERSION >= 13
_Static_assert(STATE_AWAITING == (int)FRAME_SUSPENDED_YIELD_FROM, "");
#elif PY_MINOR_VERSION >= 10
_Static_assert(STATE_AWAITING == (int)FRAME_SUSPENDED, "");
#endif

int main(void) {
    struct python_layout layout;
    const char *problem = python_layout_for(PY_VERSION_HEX, &_PyRuntime, &PyCode_Type, &layout);
    if (problem)
        return puts(problem);
    if (python_parse_version(Py_GetVersion()) >> 4 != PY_VERSION_HEX >> 4)
        puts(Py_GetVersion());
    FIELD(runtime_finalizing, _PyRuntimeState, _finalizing);
    FIELD(runtime_interpreters, _PyRuntimeState, interpreters.head);
    FIELD(interpreter_next, PyInterpreterState, next);
    FIELD(thread_next, PyThreadState, next);
    FIELD(thread_id, PyThreadState, thread_id);
    FIELD(code_file, PyCodeObject, co_filename);
    FIELD(code_first_line, PyCodeObject, co_firstlineno);
    FIELD(object_type, PyObject, ob_type);
    FIELD(bytes_size, PyBytesObject, ob_base.ob_size);
    FIELD(bytes_data, PyBytesObject, ob_sval);
    CHECK(bytes_size + 4 * sizeof(void *), offsetof(PyTypeObject, tp_dealloc));
    FIELD(text_length, PyASCIIObject, length);
    FIELD(text_state, PyASCIIObject, state);
    CHECK(text_ascii_data, sizeof(PyASCIIObject));
    CHECK(text_wide_data, sizeof(PyCompactUnicodeObject));
#if PY_MINOR_VERSION < 11
    FIELD(interpreter_threads, PyInterpreterState, tstate_head);
    FIELD(thread_frame, PyThreadState, frame);
    FIELD(frame_previous, PyFrameObject, f_back);
    FIELD(frame_code, PyFrameObject, f_code);
    FIELD(frame_instruction, PyFrameObject, f_lasti);
    FIELD(code_name, PyCodeObject, co_name);
    FIELD(frame_values, PyFrameObject, f_valuestack);
    FIELD(frame_locals, PyFrameObject, f_localsplus);
    FIELD(frame_generator, PyFrameObject, f_gen);
    FIELD(function_code, PyFunctionObject, func_code);
    FIELD(function_name, PyFunctionObject, func_qualname);
    FIELD(generator_name, PyGenObject, gi_qualname);
    FIELD(generator_name, PyCoroObject, cr_qualname);
    _Static_assert(PYTHON_FIRST_FIELD == offsetof(PyMethodObject, im_func), "");
    _Static_assert(PYTHON_CODE_STACK_SIZE == offsetof(PyCodeObject, co_stacksize), "");
    _Static_assert(PYTHON_DICT_KEYS == offsetof(PyDictObject, ma_keys), "");
    _Static_assert(PYTHON_TYPE_DICT == offsetof(PyTypeObject, tp_dict), "");
    _Static_assert(PYTHON_TYPE_MRO == offsetof(PyTypeObject, tp_mro), "");
    CHECK(code_size, sizeof(PyCodeObject));
#else
    FIELD(interpreter_threads, PyInterpreterState, threads.head);
    FIELD(frame_previous, _PyInterpreterFrame, previous);
    FIELD(frame_owner, _PyInterpreterFrame, owner);
    FIELD(code_name, PyCodeObject, co_qualname);
    FIELD(code_size, PyCodeObject, co_code_adaptive);
#endif
#if PY_MINOR_VERSION == 11
    CHECK(frame_owner - 1UL, offsetof(_PyInterpreterFrame, is_entry));
#endif
#if PY_MINOR_VERSION == 9
    FIELD(code_lines, PyCodeObject, co_lnotab);
#else
    FIELD(code_lines, PyCodeObject, co_linetable);
#endif
#if PY_MINOR_VERSION == 11 || PY_MINOR_VERSION == 12
    FIELD(thread_frame, PyThreadState, cframe);
    FIELD(cframe_frame, _PyCFrame, current_frame);
    FIELD(cframe_previous, _PyCFrame, previous);
    FIELD(frame_code, _PyInterpreterFrame, f_code);
    FIELD(frame_instruction, _PyInterpreterFrame, prev_instr);
#elif PY_MINOR_VERSION >= 13
    FIELD(thread_frame, PyThreadState, current_frame);
    FIELD(frame_code, _PyInterpreterFrame, f_executable);
    FIELD(frame_instruction, _PyInterpreterFrame, instr_ptr);
#endif
#if PY_MINOR_VERSION >= 14 && defined(Py_GIL_DISABLED)
    FIELD(frame_copy, _PyInterpreterFrame, tlbc_index);
    FIELD(code_copies, PyCodeObject, co_tlbc);
#endif
}
#endif
