"""Telling whether weights have changed, at each call, without reading them.

A tensor's version counter misses writes through `.data` and `.numpy()`. But PyTorch has memory that
is copied on write, and such memory becomes ordinary as soon as anything asks for its address in
order to write. So a weight is *marked* by making a lazy copy of it and dropping that copy. No byte
is copied, then or later. A weight that still has its mark has not been written.

One that has lost its mark may be unchanged, so its hash decides. One that cannot be marked is
hashed at each call.
"""

# PyTorch's type stubs leave out the functions for lazy copies.
# pyright: reportAttributeAccessIssue=false, reportPrivateImportUsage=false

import ctypes
from collections.abc import Sequence
from contextlib import suppress
from threading import Lock
from typing import Any

import torch
from torch import Tensor
from xxhash import xxh3_128_intdigest

_is_marked = torch._C._is_cow_tensor
_lock = Lock()
_markings = 0
"""Counts the marks made. Models share weights, and a new mark hides a write from the others."""


class Watch:
    """It does not hold the tensors, so a dropped module is freed."""

    def __init__(self, tensors: Sequence[Tensor]) -> None:
        self._refused: set[int] = set()
        """The addresses of memory that is not PyTorch's own: shared, mapped, or NumPy's."""
        with _lock:
            self._digests = list(self._mark_and_hash(tensors, range(len(tensors))).values())

    def changes(self, tensors: Sequence[Tensor]) -> list[int]:
        """The positions at which these differ from the tensors that it was made with."""
        with _lock:
            is_quiet = (
                self._markings == _markings
                and self._marks == list(map(_is_marked, tensors))
                and self._views == _views(tensors)
            )
            if is_quiet and not self._unmarked:
                return []
            suspects = self._unmarked if is_quiet else range(len(tensors))
            found = self._mark_and_hash(tensors, suspects)
            if changed := [n for n, digest in found.items() if digest != self._digests[n]]:
                self._markings = -1  # The next answer must not rest on these marks.
            return changed

    def _mark_and_hash(self, tensors: Sequence[Tensor], positions: Sequence[int]) -> dict[int, Any]:
        for position in positions:
            self._mark(tensors[position])
        self._markings, self._views = _markings, _views(tensors)
        self._marks = list(map(_is_marked, tensors))
        self._unmarked = [position for position, mark in enumerate(self._marks) if not mark]
        return {position: _digest(tensors[position]) for position in positions}

    def _mark(self, tensor: Tensor) -> None:
        global _markings
        if _is_marked(tensor) or not tensor.numel() or _has_other_holders(tensor):
            return
        if (address := tensor.const_data_ptr()) not in self._refused:
            with suppress(RuntimeError):
                torch._lazy_clone(tensor.detach())
                _markings += 1
                return
            self._refused.add(address)


def _has_other_holders(tensor: Tensor) -> bool:
    """Such as a NumPy view, which has the address already and writes without asking."""
    # The tensor holds its storage, and so does the storage's Python object.
    if torch._C._storage_Use_Count(tensor.untyped_storage()._cdata) > 2:
        return True
    # DLPack holds the tensor itself, but refuses one that requires gradients.
    return not tensor.requires_grad and tensor._use_count() > 1


def _views(tensors: Sequence[Tensor]) -> list[list[Any]]:
    """Assigning to `.data` can give a tensor another view of memory that has a mark."""
    return [list(map(get, tensors)) for get in (Tensor.const_data_ptr, Tensor.size, Tensor.stride)]


def _digest(tensor: Tensor) -> tuple[Any, ...]:
    shape, strides, size = tensor.shape, tensor.stride(), 0
    if tensor.is_cpu and tensor.numel():
        size = (1 + sum((n - 1) * stride for n, stride in zip(shape, strides))) * tensor.itemsize
    # Every other way to the bytes would remove the mark.
    memory = (ctypes.c_char * size).from_address(tensor.const_data_ptr())
    return tensor.device, tensor.dtype, shape, strides, xxh3_128_intdigest(memory)
