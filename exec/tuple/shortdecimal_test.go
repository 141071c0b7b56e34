package tuple

import (
	"math/rand/v2"
	"testing"

	"github.com/cockroachdb/apd/v3"
)

func TestShortDecimalsAgreeWithTheLibrary(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	random := func() Decimal { return NewDecimal(int64(r.Uint64())>>r.IntN(64), uint8(r.IntN(21)*r.IntN(2))) }
	for range 50_000 {
		a, b := random(), random()
		var sum, product apd.Decimal
		_, _ = exact.Add(&sum, &a.d, &b.d)
		_, _ = exact.Mul(&product, &a.d, &b.d)
		product.Negative, sum.Negative = product.Negative && !product.IsZero(), sum.Negative && !sum.IsZero()
		gotSum, _ := a.Add(b)
		gotProduct, _ := a.Mul(b)
		written, _ := Value{string(appendDecimal(nil, a))}.digits()
		if gotSum.String() != sum.Text('f') || gotProduct.String() != product.Text('f') || a.Cmp(b) != a.d.Cmp(&b.d) || written != a.String() {
			t.Fatalf("%s and %s give the sum %s, the product %s, the order %d and the digits %s", a, b, gotSum, gotProduct, a.Cmp(b), written)
		}
	}
}
