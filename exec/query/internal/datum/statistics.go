package datum

import "math"

// Variance takes a count, a sum, and a sum of squares.
func Variance(ofSample bool) Function {
	return Function{"ddd", Decimal, func(a []Datum) Datum {
		count, freedom := a[0], a[0]
		if ofSample {
			freedom = Subtract(count, OfInt(1))
		}
		if freedom.Decimal().Sign() <= 0 {
			return Datum{}
		}
		excess := Subtract(product(count, a[2]), product(a[1], a[1]))
		if excess.Decimal().Sign() == 0 {
			return OfInt(0).To(Decimal)
		}
		return Divide(excess, product(count, freedom))
	}}
}

// Percentile takes an array in order, and a fraction. Unless it interpolates, it gives the first value that has that share at or before it.
func Percentile(interpolates bool) Function {
	return Function{"af", Null, func(a []Datum) Datum {
		values, fraction := a[0].Items(), a[1].Float()
		if !interpolates {
			return values[max(int(math.Ceil(fraction*float64(len(values))))-1, 0)]
		}
		place := fraction * float64(len(values)-1)
		below, above := values[int(place)].Float(), values[int(math.Ceil(place))].Float()
		if below == above {
			return OfFloat(below)
		}
		return OfFloat(below + (place-math.Floor(place))*(above-below))
	}}
}
