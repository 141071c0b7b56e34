package window

import "github.com/gale/gale/exec/tuple"

// Sum adds up numbers. Integers and decimals are exact, and so are floats of up to 15 digits, as prices from JSON are.
// It is the total of Whole, Exact and Rest.
type Sum struct {
	Count int64
	Whole int64         `omit:"zero"`
	Exact tuple.Decimal `gale:"x" omit:"zero"`
	Rest  float64       `omit:"zero"`
	// Inexact says that a float was added.
	Inexact bool `omit:"zero"`
}

// AddInt adds a whole number.
func (s *Sum) AddInt(n int64) {
	s.Count++
	s.addWhole(n)
}

// AddDecimal adds a decimal.
func (s *Sum) AddDecimal(d tuple.Decimal) {
	s.Count++
	s.addExact(d)
}

// Add adds a float.
func (s *Sum) Add(f float64) {
	s.Count, s.Inexact = s.Count+1, true
	if d, short := tuple.ShortDecimalOf(f); short {
		s.addExact(d)
	} else {
		s.Rest += f
	}
}

// subtract takes back a number, unless some have been added as floats.
func (s *Sum) subtract(d tuple.Decimal) (exact bool) {
	rest, err := s.Exact.Sub(d)
	s.Count, s.Exact = s.Count-1, rest
	return err == nil && s.Rest == 0
}

// Merge adds another sum.
func (s *Sum) Merge(other Sum) {
	s.Count, s.Rest, s.Inexact = s.Count+other.Count, s.Rest+other.Rest, s.Inexact || other.Inexact
	s.addWhole(other.Whole)
	s.addExact(other.Exact)
}

func (s *Sum) addWhole(n int64) {
	if whole := s.Whole + n; whole > s.Whole == (n > 0) {
		s.Whole = whole
	} else {
		s.addExact(tuple.NewDecimal(n, 0))
	}
}

// addExact goes on in floats once the sum has more digits than a decimal may.
func (s *Sum) addExact(d tuple.Decimal) {
	if sum, err := s.Exact.Add(d); err == nil {
		s.Exact = sum
	} else {
		s.Rest, s.Inexact = s.Rest+d.Float(), true
	}
}

// Decimal returns the sum, and whether it had no float in it.
func (s Sum) Decimal() (tuple.Decimal, bool) {
	s.addExact(tuple.NewDecimal(s.Whole, 0))
	return s.Exact, !s.Inexact
}

// Float returns the sum.
func (s Sum) Float() float64 {
	s.addExact(tuple.NewDecimal(s.Whole, 0))
	return s.Exact.Float() + s.Rest
}

// Mean is NaN for no numbers.
func (s Sum) Mean() float64 {
	if mean, err := s.mean(); err == nil && s.Rest == 0 {
		return mean.Float()
	}
	return s.Float() / float64(s.Count)
}

func (s Sum) mean() (tuple.Decimal, error) {
	sum, _ := s.Decimal()
	return sum.Div(tuple.NewDecimal(s.Count, 0))
}
