#include <stddef.h>
#include <stdint.h>

uint32_t beacon_checksum(const uint8_t *data, size_t length, uint32_t seed) {
    while (length--) seed = seed * 31 + *data++;
    return seed;
}
