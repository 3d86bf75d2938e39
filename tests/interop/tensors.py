"""Sorts PyTorch tensors with devvec, in place and into new ones, and checks the results.

    cargo build --release -p devvec-interop
    python3 tests/interop/tensors.py target/release/libdevvec_interop.so [cpu]
"""

import ctypes
import sys
from ctypes import c_bool, c_char_p, c_int, c_size_t, c_void_p, py_object

import torch


def declare(function, result, *arguments):
    function.restype, function.argtypes = result, arguments
    return function


library, python = ctypes.CDLL(sys.argv[1]), ctypes.pythonapi
last_error = declare(library.last_error, c_char_p)
open_device = declare(library.open_device, c_void_p, c_int)
stream_of = declare(library.stream_of, c_void_p, c_void_p)
sort_in_place = declare(library.sort_in_place, c_bool, c_void_p, c_void_p)
sorted_copy = declare(library.sorted_copy, c_void_p, c_void_p, c_void_p)
reverse_or_scan = declare(library.reverse_or_scan, c_bool, c_void_p, c_void_p, c_size_t, c_bool)
new_capsule = declare(python.PyCapsule_New, py_object, c_void_p, c_char_p, c_void_p)
capsule_pointer = declare(python.PyCapsule_GetPointer, c_void_p, py_object, c_char_p)
rename_capsule = declare(python.PyCapsule_SetName, c_int, py_object, c_char_p)

# A capsule keeps only the address of its name, so these must live on.
FRESH, USED = b"dltensor_versioned", b"used_dltensor_versioned"


def checked(result):
    if not result:
        raise RuntimeError(last_error().decode())
    return result


where = sys.argv[2] if len(sys.argv) > 2 else "cuda"
device = checked(open_device(0 if where == "cuda" else -1))


def call(function, tensor):
    """Hands a tensor to Rust. Given devvec's stream, PyTorch makes it wait for the work on the tensor so far."""
    capsule = tensor.__dlpack__(stream=stream_of(device) if tensor.is_cuda else None, max_version=(1, 0))
    pointer = capsule_pointer(capsule, FRESH)
    rename_capsule(capsule, USED)
    return checked(function(device, pointer))


def refuses(tensor, words):
    before = tensor.clone()
    try:
        call(sort_in_place, tensor)
    except RuntimeError as error:
        print("refused:", error)
        return words in str(error) and torch.equal(tensor, before)


x = torch.randn(1_000_000, device=where)
expected, address = x.sort().values, x.data_ptr()

y = torch.from_dlpack(new_capsule(call(sorted_copy, x), FRESH, None))
assert y.device == x.device and y.data_ptr() != address and torch.equal(y, expected)
del y

call(sort_in_place, x)
assert x.data_ptr() == address and torch.equal(x, expected)

rows = torch.arange(12, 0, -1, device=where).reshape(4, 3)
call(sort_in_place, rows[1:3])
assert rows.flatten().tolist() == [12, 11, 10, 4, 5, 6, 7, 8, 9, 3, 2, 1]
call(sort_in_place, rows[:0])

assert refuses(rows.t(), "not contiguous")
assert refuses(rows.to(torch.bfloat16), "holds bfloat16, not float32")
if where == "cuda":
    assert refuses(rows.cpu(), "the memory is on the host")
    held = torch.cuda.memory_allocated()
    call(sort_in_place, torch.randn(1 << 20, device=where))
    assert torch.cuda.memory_allocated() == held, "the tensor's deleter was not called"

    # Python may free one of devvec's tensors at any moment, such as in the middle of a capture.
    y = torch.from_dlpack(new_capsule(call(sorted_copy, x), FRESH, None))
    graph, counter = torch.cuda.CUDAGraph(), torch.zeros(1, device=where)
    with torch.cuda.graph(graph):
        counter += 1
        del y
        counter += 1
    graph.replay()
    assert counter.item() == 2

    # In a capture of devvec's own stream, a call is right on every replay or is refused.
    graph, z = torch.cuda.CUDAGraph(), torch.arange(5000.0, device=where)
    with torch.cuda.graph(graph, stream=torch.cuda.ExternalStream(stream_of(device))):
        z += 1
        checked(reverse_or_scan(device, z.data_ptr(), len(z), False))
        assert not reverse_or_scan(device, z.data_ptr(), len(z), True) and b"capturing" in last_error()
    for _ in range(3):
        graph.replay()
    assert torch.equal(z, torch.arange(5000.0, device=where).flip(0) + 3)
print(f"sorted {len(x)} floats in place on {x.device} with PyTorch {torch.__version__}")
