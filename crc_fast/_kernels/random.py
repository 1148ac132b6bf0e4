"""Random numbers for kernels: a SplitMix64 stream, and keyed hashes for vectors."""

import math

import numpy as np
from numpy import float32, int32, uint32, uint64

from crc_fast._kernels.compiler import Array, Record, record, step, subroutine
from crc_fast._kernels.normal import LANES, MOST_LANES, quantile
from crc_fast._kernels.vectors import Vector, cast, lane_numbers, store, view

BATCH = 256
STREAM = record(
    counter=uint64,
    upcoming=uint64,
    n_normals=np.int64,
    normals=(float32, BATCH),
    held=(float32, BATCH),  # scratch, as is the next
    scratch=(uint32, MOST_LANES),
)


def new_stream(seed: np.random.SeedSequence) -> Array:
    """An array of one stream."""
    stream = np.zeros(1, STREAM)
    stream["counter"], stream["upcoming"] = seed.generate_state(2, uint64)
    return stream


@step
def scramble(bits: uint64) -> uint64:
    bits = (bits ^ (bits >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> uint64(27))) * uint64(0x94D049BB133111EB)
    return bits ^ (bits >> uint64(31))


@step
def random_bits(stream: Record) -> uint64:
    """Each word is made one call ahead, so that a branch on it need not wait."""
    stream.counter += uint64(0x9E3779B97F4A7C15)
    bits, stream.upcoming = stream.upcoming, scramble(stream.counter)
    return bits


@step
def uniform(stream: Record) -> float:
    """Uniform on (0, 1)."""
    return (float(np.int64(random_bits(stream) >> uint64(12))) + 0.5) * 2.0**-52


@step
def below(stream: Record, limit: int) -> np.int64:
    """Uniform on 0 … limit − 1, to within limit / 2^32."""
    return np.int64((random_bits(stream) >> uint64(32)) * uint64(limit) >> uint64(32))


@step
def keyed_bits(key: uint64, numbers: Vector) -> Vector:
    """Some of a key's 2^32 random words."""
    bits = (cast(numbers, uint32) + key) * 0x9E3779B1
    bits = (bits ^ bits >> 16 ^ key >> uint64(32)) * 0x21F0AAAD
    bits = (bits ^ bits >> 15) * 0x735A2D97
    return bits ^ bits >> 15


@step
def keyed_uniforms(key: uint64, start: int) -> Vector:
    """A key's uniforms, from 2^−32 to just under 1."""
    whole = cast(view(keyed_bits(key, lane_numbers(LANES) + start) >> 1, int32), float32)
    return (whole + 0.5) * (2.0**-31 * (1 - 2.0**-24))


@step
def normal(stream: Record) -> float:
    """A standard normal, from a batch drawn in vector lanes."""
    if stream.n_normals == 0:
        draw_normals(stream)
    stream.n_normals -= 1
    return stream.normals[stream.n_normals]


@subroutine
def draw_normals(stream: Record) -> None:
    key = random_bits(stream)
    for i in range(0, BATCH, LANES):
        store(stream.normals, i, quantile(keyed_uniforms(key, i)))
    stream.n_normals = BATCH


@step
def normal_beyond(stream: Record, bound: float) -> float:
    """A standard normal given that it exceeds a positive bound (Marsaglia 1964)."""
    while True:
        x = math.sqrt(bound * bound - 2 * math.log(uniform(stream)))
        if uniform(stream) * x < bound:
            return x


@step
def chi_square(stream: Record, degrees: float) -> float:
    """A χ² variate with two or more degrees of freedom (Marsaglia and Tsang 2000)."""
    d = degrees / 2 - 1 / 3
    while True:
        x = normal(stream)
        v = (1 + x / math.sqrt(9 * d)) ** 3
        if v > 0 and math.log(uniform(stream)) < x * x / 2 + d * (1 - v + math.log(v)):
            return 2 * d * v
