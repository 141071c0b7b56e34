package tuple

import (
	"fmt"
	"reflect"
	"sync"
)

var (
	registeredNames sync.Map // reflect.Type → string
	registeredTypes sync.Map // string → reflect.Type
)

// Register lets a T keep its type where the reader does not declare one: in a field of interface type,
// or from Tuple.Get. Without it, a struct arrives there as a map. Call it from init.
// It panics if the name is taken or a T cannot travel.
func Register[T any](name string) {
	t := reflect.TypeFor[T]()
	if err := check(t, map[reflect.Type]bool{}); err != nil {
		panic(fmt.Sprintf("register %q: %v", name, err))
	}
	if other, taken := registeredTypes.LoadOrStore(name, t); taken && other != t {
		panic(fmt.Sprintf("register %q: it already names %s", name, other))
	}
	registeredNames.Store(t, name)
}

func (v Value) registered() (any, bool) {
	if v.raw == "" || v.raw[0] != tagRegistered {
		return nil, false
	}
	name, inner := cut(v.raw[1:])
	t, ok := registeredTypes.Load(first(name.Text()))
	if !ok {
		return nil, false
	}
	target := reflect.New(t.(reflect.Type)).Elem()
	if err := decodeReflected(Value{inner}, target); err != nil {
		return nil, false
	}
	return target.Interface(), true
}
