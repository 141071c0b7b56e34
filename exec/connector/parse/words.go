package parse

import (
	"encoding/binary"
	"math/bits"
	"strings"
)

// appendWords appends what strings.Fields would give. It finds the spaces of 64 bytes at once, where a loop over the bytes would have the CPU guess each word's end wrong.
func appendWords(words []string, text string) []string {
	start := 0
plain:
	for block := 0; block < len(text) && len(text) >= 8; block += 64 {
		for breaks := breaksFrom(text, block); breaks != 0; breaks &= breaks - 1 {
			at := block + bits.TrailingZeros64(breaks)
			if text[at] != ' ' {
				break plain
			} else if at > start {
				words = append(words, text[start:at])
			}
			start = at + 1
		}
		if block+64 >= len(text) && start < len(text) {
			return append(words, text[start:])
		}
	}
	for word := range strings.FieldsSeq(text[start:]) {
		words = append(words, word)
	}
	return words
}

// breaksFrom has a bit for each of up to 64 bytes that is a space, a control character or not ASCII. The text must have at least 8.
func breaksFrom(text string, from int) (breaks uint64) {
	const ones = 0x0101010101010101
	for at := from; at < min(from+64, len(text)); at += 8 {
		start := min(at, len(text)-8)
		eight := binary.LittleEndian.Uint64([]byte(text[start : start+8]))
		highBits := (^(eight&(0x7f*ones) + 0x5f*ones) | eight) & (0x80 * ones)
		breaks |= (highBits >> 7 * 0x0102040810204080 >> 56) >> ((at - start) & 63) << ((at - from) & 63)
	}
	return breaks
}
