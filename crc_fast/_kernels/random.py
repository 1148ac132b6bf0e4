"""Random numbers for kernels: a SplitMix64 stream, and keyed hashes for loops that vectorise."""

import math

import numpy as np
from numpy import float32, int32, uint32, uint64

from crc_fast._kernels.compiler import Array, Record, record, step
from crc_fast._kernels.normal import quantile

BATCH = 256
STREAM = record(counter=uint64, n_normals=np.int64, normals=(float32, BATCH))


def new_stream(seed: np.random.SeedSequence) -> Array:
    """An array of one stream."""
    stream = np.zeros(1, STREAM)
    stream["counter"] = seed.generate_state(1, uint64)
    return stream


@step
def scramble(bits: uint64) -> uint64:
    bits = (bits ^ (bits >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> uint64(27))) * uint64(0x94D049BB133111EB)
    return bits ^ (bits >> uint64(31))


@step
def random_bits(stream: Record) -> uint64:
    stream.counter += uint64(0x9E3779B97F4A7C15)
    return scramble(stream.counter)


@step
def uniform(stream: Record) -> float:
    """Uniform on (0, 1)."""
    return (float(np.int64(random_bits(stream) >> uint64(12))) + 0.5) * 2.0**-52


@step
def below(stream: Record, limit: int) -> np.int64:
    """Uniform on 0 … limit − 1, to within limit / 2^32."""
    return np.int64((random_bits(stream) >> uint64(32)) * uint64(limit) >> uint64(32))


@step
def keyed_bits(key: uint64, i: int) -> uint32:
    """The i-th of a key's random words. It needs 32-bit lanes only."""
    bits = uint32((uint32(i) + uint32(key)) * uint32(0x9E3779B1))
    bits = uint32((bits ^ (bits >> uint32(16)) ^ uint32(key >> uint64(32))) * uint32(0x21F0AAAD))
    bits = uint32((bits ^ (bits >> uint32(15))) * uint32(0x735A2D97))
    return uint32(bits ^ (bits >> uint32(15)))


@step
def keyed_uniform(key: uint64, i: int) -> float32:
    """The i-th of a key's uniforms, from 2^−32 to just under 1."""
    whole = float32(int32(keyed_bits(key, i) >> uint32(1)))
    return (whole + float32(0.5)) * float32(2.0**-31 * (1 - 2.0**-24))


@step
def normal(stream: Record) -> float:
    """A standard normal, from a batch drawn in vector lanes."""
    if stream.n_normals == 0:
        key = random_bits(stream)
        for i in range(BATCH):
            stream.normals[i] = quantile(keyed_uniform(key, i))
        stream.n_normals = BATCH
    stream.n_normals -= 1
    return stream.normals[stream.n_normals]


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
