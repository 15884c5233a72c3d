"""Threefry-2x32 with 20 rounds, from the Random123 paper, and the way that draws are keyed."""

import hashlib

WORD = 2**32 - 1


def threefry(key, counter):
    """Two words from two words of key and two of counter."""
    schedule = [*key, key[0] ^ key[1] ^ 0x1BD11BDA]
    a, b = (counter[0] + key[0]) & WORD, (counter[1] + key[1]) & WORD
    for block in range(1, 6):
        for bits in (13, 15, 26, 6) if block % 2 else (17, 29, 16, 24):
            a = (a + b) & WORD
            b = ((b << bits & WORD) | b >> (32 - bits)) ^ a
        a, b = (a + schedule[block % 3]) & WORD, (b + schedule[(block + 1) % 3] + block) & WORD
    return a, b


def words(number):
    return number & WORD, number >> 32 & WORD


def _hashed(text):
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8], "little")


def unit(seed, name, tick, entity, stream=0):
    """Uniform on [0, 1), from the low 52 bits."""
    key = words(_hashed(str(seed)) ^ _hashed(f"{stream}:{name}"))
    low, high = threefry(threefry(key, words(tick)), words(entity))
    return ((high << 32 | low) % 2**52) / 2**52
