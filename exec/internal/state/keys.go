package state

import (
	"errors"
	"reflect"
	"time"
)

// CheckKey refuses a type of map key whose values would not equal themselves once they had been stored and read.
func CheckKey[K comparable]() (err error) {
	eachPart(reflect.ValueOf(new(K)).Elem(), func(part reflect.Value) {
		if part.Kind() == reflect.Pointer || part.Kind() == reflect.Interface {
			err = errors.New("a map's key cannot have a pointer or an interface in it, as that would be another key after a restart")
		}
	})
	return err
}

func hasTime[K comparable]() (has bool) {
	eachPart(reflect.ValueOf(new(K)).Elem(), func(part reflect.Value) { has = has || part.Type() == reflect.TypeFor[time.Time]() })
	return has
}

// InUTC returns a key with its times as they are read back, so that == compares their instants.
func InUTC[K comparable](k K) K {
	eachPart(reflect.ValueOf(&k).Elem(), func(part reflect.Value) {
		if at, ok := reflect.TypeAssert[*time.Time](part.Addr()); ok {
			*at = at.UTC()
		}
	})
	return k
}

// eachPart visits the times in a value, and what is neither an array nor a struct. It passes over unexported fields.
func eachPart(v reflect.Value, visit func(reflect.Value)) {
	switch {
	case v.Kind() == reflect.Array:
		for i := range v.Len() {
			eachPart(v.Index(i), visit)
		}
	case v.Kind() == reflect.Struct && v.Type() != reflect.TypeFor[time.Time]():
		for i := range v.NumField() {
			eachPart(v.Field(i), visit)
		}
	case v.CanSet():
		visit(v)
	}
}
