/* bp_align_pair, called straight from Python: cffi and the checks before it cost half as much as a
 * short pair does. This is the module barkpad.kernel._pair, which shares cffi's library. */
#define Py_LIMITED_API 0x030B0000
#include <Python.h>

#include "../internal.h"

enum { STACK_BYTES = 64 << 10 };
enum { ISA, OPTIONS, QUERY, REFERENCE, TABLE, PATH, ARGUMENTS };

/* Fills `sequence` and returns 1 if the kernel can read `view` without conversion, else 0. */
static int parse_sequence(const Py_buffer *view, bp_sequence *sequence)
{
    const char *type = view->format + strspn(view->format, PY_LITTLE_ENDIAN ? "@=^<" : "@=^>");
    const int is_double = !strcmp(type, "d");
    if (!(is_double || !strcmp(type, "f")) || view->ndim < 1 || view->ndim > 2 ||
        !view->len || view->len > (Py_ssize_t)BP_MAX_FRAMES * view->itemsize ||
        (uintptr_t)view->buf & (view->itemsize - 1))
        return 0;
    const int32_t dims = view->ndim == 2 ? view->shape[1] : 1;
    *sequence = (bp_sequence){view->buf, is_double, view->shape[0], dims};
    return 1;
}

static PyObject *run_pair(int isa, const bp_options *options, const Py_buffer *views)
{
    bp_sequence query, reference;
    if (!parse_sequence(views + QUERY, &query) || !parse_sequence(views + REFERENCE, &reference) ||
        query.dims != reference.dims)
        return PyFloat_FromDouble(NAN);
    double stack[STACK_BYTES / sizeof(double)], distance;
    const size_t bytes = bp_align_pair_scratch_bytes(query.frames, reference.frames, query.dims);
    void *heap = NULL;
    if (bytes > sizeof stack && !(heap = PyMem_Malloc(bytes)))
        return PyErr_NoMemory();
    intptr_t *path = views[PATH].buf;
    int32_t length = 0;
    Py_BEGIN_ALLOW_THREADS
    distance = bp_align_pair(isa, options, &query, &reference, views[TABLE].buf, path, &length,
                             NULL, heap ? heap : stack);
    Py_END_ALLOW_THREADS
    PyMem_Free(heap);
    if (path)
        *path = length;
    return PyFloat_FromDouble(distance);
}

/* pair(isa, options, query, reference[, table, path]), with a bp_options as bytes.
 *
 * Returns NaN unless both are dense arrays of floats or doubles, of the same dimensions. The caller
 * sizes `table` and `path`; the path's length is stored in its first element. */
static PyObject *call_pair(PyObject *module, PyObject *const *arguments, Py_ssize_t count)
{
    (void)module;
    if (count != TABLE && count != ARGUMENTS)
        return PyErr_Format(PyExc_TypeError, "pair takes 4 or 6 arguments, not %zd", count);
    bp_options options;
    const long isa = PyLong_AsLong(arguments[ISA]);
    const char *packed = PyBytes_AsString(arguments[OPTIONS]);
    if (PyErr_Occurred())
        return NULL;
    memcpy(&options, packed, sizeof options);

    Py_buffer views[ARGUMENTS];
    views[TABLE].buf = views[PATH].buf = NULL;
    int view_count = QUERY;
    for (; view_count < count; view_count++) {
        const int flags = view_count < TABLE ? PyBUF_ND | PyBUF_FORMAT : PyBUF_WRITABLE;
        if (PyObject_GetBuffer(arguments[view_count], views + view_count, flags))
            break;
    }
    PyErr_Clear();
    PyObject *distance =
        view_count == count ? run_pair(isa, &options, views) : PyFloat_FromDouble(NAN);
    while (view_count-- > QUERY)
        PyBuffer_Release(views + view_count);
    return distance;
}

static PyMethodDef functions[] = {
    {"pair", (PyCFunction)(void (*)(void))call_pair, METH_FASTCALL, NULL},
    {NULL, NULL, 0, NULL},
};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_pair", .m_methods = functions};

PyMODINIT_FUNC PyInit__pair(void) { return PyModuleDef_Init(&definition); }
