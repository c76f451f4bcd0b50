"""The checksums that vendors build into their tokens."""

from zlib import crc32

_BECH32 = "qpzry9x8gf2tvdw0s3jn54khce6mua7l"
_BECH32_GENERATORS = (0x3B6A57B2, 0x26508E6D, 0x1EA119FA, 0x3D4233DD, 0x2A1462B3)


def grafana(token: str) -> bool:
    """The last part is the CRC-32 of the rest, little-endian, in hexadecimal."""
    rest, _, written = token.rpartition("_")
    return written == crc32(rest.encode()).to_bytes(4, "little").hex()


def bech32(token: str) -> bool:
    """As BIP 173 defines it."""
    name, _, data = token.lower().rpartition("1")
    values = [
        *(ord(char) >> 5 for char in name),
        0,
        *(ord(char) & 31 for char in name),
        *map(_BECH32.index, data),
    ]
    remainder = 1
    for value in values:
        overflow, remainder = remainder >> 25, (remainder & 0x1FFFFFF) << 5 ^ value
        for bit, generator in enumerate(_BECH32_GENERATORS):
            remainder ^= generator * (overflow >> bit & 1)
    return remainder == 1
