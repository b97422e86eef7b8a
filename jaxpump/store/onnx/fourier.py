"""Fourier transforms as small matrix products, which every runtime has and does quickly.

The matrices are written as the operators that make them, so they take no room in the file. A
runtime works them out once, when it loads the graph.
"""

from collections.abc import Callable
from dataclasses import dataclass
from operator import matmul, mul
from typing import Any

import numpy as np

from jaxpump.signals.spectra import Array

_LARGEST_RADIX = 80
_LARGEST_FACTOR = 512


@dataclass(frozen=True)
class Complex:
    """A complex array as two real ones, since ONNX has no complex arithmetic."""

    real: Array
    imag: Array

    @property
    def shape(self) -> tuple[int, ...]:
        return self.real.shape

    def __getitem__(self, key: Any) -> "Complex":
        return _each(self, lambda part: part[key])

    def __mul__(self, other: Array) -> "Complex":
        return _product(mul, self, other)

    def reshape(self, *shape: int) -> "Complex":
        return _each(self, lambda part: part.reshape(*shape))


class Fourier:
    """`numpy.fft` along the last axis, in the namespace `xp`."""

    def __init__(self, xp: Any) -> None:
        self._xp = xp

    def rfft(self, x: Array, n: int | None = None) -> Complex:
        n = n or x.shape[-1]
        return self._along_last(x, n, n // 2 + 1, -1)

    def ifft(self, x: Complex, n: int | None = None) -> Complex:
        n = n or x.shape[-1]
        return self._along_last(x * (1 / n), n, n, 1)

    def irfft(self, x: Complex, n: int) -> Array:
        x = x[..., : n // 2 + 1]
        # Every bin but zero and the Nyquist frequency stands for its mirror image too.
        twice = 2 * self._xp.arange(x.shape[-1]) % n > 0
        return self.ifft(x * self._xp.where(twice, 2.0, 1.0), n).real

    def _along_last(self, x: Array, n: int, kept: int, sign: int) -> Complex:
        rows = x.reshape(-1, x.shape[-1])[:, :n]
        return self._transform(rows, n, kept, sign).reshape(-1, *x.shape[1:-1], kept)

    def _transform(self, x: Array, n: int, kept: int, sign: int) -> Complex:
        """Cooley and Tukey's first `kept` bins of rows that count as padded with zeros to `n`."""
        xp, given = self._xp, x.shape[1]

        def matrix(rows: int, columns: int, period: int) -> Complex:
            return self._roots(xp.arange(rows)[:, None] * xp.arange(columns), period, sign)

        factors = [factor for factor in range(2, _LARGEST_FACTOR + 1) if n % factor == 0]
        if n <= _LARGEST_RADIX or factors == [n]:
            return _product(matmul, x, matrix(given, kept, n))
        if not factors:
            return self._by_convolution(x, n, kept, sign)
        # Stages of like size, since a product with a thin matrix is slow.
        even = n ** (1 / np.ceil(np.log(n) / np.log(_LARGEST_RADIX)))
        radix = min(factors, key=lambda factor: abs(np.log(factor / even)))
        rest = n // radix
        x = _each(x, lambda part: xp.pad(part, ((0, 0), (0, -given % rest))))
        x = x.reshape(-1, x.shape[1] // rest, rest)
        x = _product(matmul, matrix(radix, x.shape[1], radix), x) * matrix(radix, rest, n)
        count = -(-kept // radix)
        x = self._transform(x.reshape(-1, rest), rest, count, sign).reshape(-1, radix, count)
        x = _each(x, lambda part: xp.transpose(part, (0, 2, 1)))
        return x.reshape(-1, count * radix)[:, :kept]

    def _by_convolution(self, x: Array, n: int, kept: int, sign: int) -> Complex:
        """Bluestein's transform, for a length with no small factor."""
        given = x.shape[1]
        size = 1 << (given + kept).bit_length()

        def chirp(start: int, stop: int, sign: int) -> Complex:
            return self._roots(self._xp.arange(start, stop)[None] ** 2, 2 * n, sign)

        signal = self._transform(chirp(0, given, sign) * x, size, size, -1)
        kernel = self._transform(chirp(1 - given, kept, -sign), size, size, -1)
        convolved = self.ifft(signal * kernel)[:, given - 1 : given - 1 + kept]
        return convolved * chirp(0, kept, sign)

    def _roots(self, powers: Array, period: int, sign: int) -> Complex:
        """`exp(sign 2 pi i powers / period)`. Small angles keep single precision accurate."""
        angle = ((powers + period // 2) % period - period // 2) * (sign * 2 * np.pi / period)
        return Complex(self._xp.cos(angle), self._xp.sin(angle))


def _each(x: Array, function: Callable) -> Array:
    """A linear `function` of a real or complex array."""
    return Complex(function(x.real), function(x.imag)) if isinstance(x, Complex) else function(x)


def _product(times: Callable, a: Array, b: Array) -> Complex:
    """`times` of two arrays, one of which may be real."""
    if not isinstance(a, Complex):
        return _each(b, lambda part: times(a, part))
    if not isinstance(b, Complex):
        return _each(a, lambda part: times(part, b))
    return Complex(
        times(a.real, b.real) - times(a.imag, b.imag), times(a.real, b.imag) + times(a.imag, b.real)
    )
