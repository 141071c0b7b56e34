package tuple

import "math/bits"

// Most decimals are short: they have up to 18 digits, and as many places. Those are worked out as integers, many times faster than by the library.

const shortPlaces, shortLimit = 18, 1e18

var powersOfTen = func() (powers [shortPlaces + 1]int64) {
	powers[0] = 1
	for i := range shortPlaces {
		powers[i+1] = 10 * powers[i]
	}
	return powers
}()

// Units returns what NewDecimal takes, for a decimal of up to 18 digits.
func (d *Decimal) Units() (units int64, places uint8, ok bool) {
	if !d.d.Coeff.IsUint64() || d.d.Exponent < -shortPlaces {
		return 0, 0, false
	}
	magnitude := d.d.Coeff.Uint64()
	if units = int64(magnitude); d.d.Negative {
		units = -units
	}
	return units, uint8(-d.d.Exponent), magnitude < shortLimit
}

// times multiplies the units of short decimals, and reports whether the product is short too.
func times(a, b int64) (_ int64, ok bool) {
	high, low := bits.Mul64(uint64(max(a, -a)), uint64(max(b, -b)))
	return a * b, high == 0 && low < shortLimit
}

// aligned returns the units of two decimals with the same places.
func aligned(x, y *Decimal) (a, b int64, places uint8, ok bool) {
	a, placesOfA, shortA := x.Units()
	b, placesOfB, shortB := y.Units()
	if !shortA || !shortB {
		return 0, 0, 0, false
	}
	places = max(placesOfA, placesOfB)
	a, shortA = times(a, powersOfTen[places-placesOfA])
	b, shortB = times(b, powersOfTen[places-placesOfB])
	return a, b, places, shortA && shortB
}

func shortProduct(x, y *Decimal) (units int64, places uint8, ok bool) {
	a, placesOfA, shortA := x.Units()
	b, placesOfB, shortB := y.Units()
	units, ok = times(a, b)
	return units, placesOfA + placesOfB, ok && shortA && shortB
}

// shortDigits writes a short decimal as String does, at the end of some room.
func shortDigits(room *[32]byte, units int64, places uint8) []byte {
	at, rest := len(room), uint64(max(units, -units))
	for written := uint8(0); rest > 0 || written <= places; written++ {
		if written == places && places > 0 {
			at--
			room[at] = '.'
		}
		at--
		room[at], rest = '0'+byte(rest%10), rest/10
	}
	if units < 0 {
		at--
		room[at] = '-'
	}
	return room[at:]
}
