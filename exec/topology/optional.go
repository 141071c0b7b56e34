package topology

import (
	"fmt"
	"reflect"

	"github.com/gale/gale/exec/internal/task"
)

// Opener is a spout or bolt that prepares itself. An error stops `gale run` and `gale submit`;
// later, on a restart, Open is tried again on a new instance, with back-off.
type Opener interface{ Open(task *Task) error }

// Closer is a spout or bolt that has something to release. Close follows every Open that succeeded,
// also after a panic, though not if the process is killed.
type Closer interface{ Close() error }

// method describes an optional method, so that a near miss is an error and is not silently never called.
type method struct {
	name string
	typ  reflect.Type
}

func methodsOf[T any]() []method {
	var methods []method
	for m := range reflect.TypeFor[T]().Methods() {
		methods = append(methods, method{m.Name, m.Type})
	}
	return methods
}

// checkOptional reports a method of instance that has the name of one in an interface but not its signature,
// and an interface of which instance has only a part.
func checkOptional(instance reflect.Type, interfaces ...[]method) error {
	for _, methods := range interfaces {
		var has, lacks string
		for _, want := range methods {
			found, err := hasMethod(instance, want)
			switch {
			case err != nil:
				return err
			case found:
				has = want.name
			default:
				lacks = want.name
			}
		}
		if has != "" && lacks != "" {
			return fmt.Errorf("%s has the method %s, so it needs %s too", instance, has, lacks)
		}
	}
	return nil
}

func hasMethod(instance reflect.Type, want method) (bool, error) {
	m, found := instance.MethodByName(want.name)
	if !found {
		if _, onPointer := reflect.PointerTo(instance).MethodByName(want.name); onPointer {
			return false, fmt.Errorf("%s is a method of *%s, so the factory must return a pointer", want.name, instance)
		}
		return false, nil
	}
	got := m.Type
	if instance.Kind() != reflect.Interface {
		got = reflect.Zero(instance).Method(m.Index).Type()
	}
	if got != want.typ {
		return false, fmt.Errorf("the method %s of %s is a %s, but must be a %s", want.name, instance, got, want.typ)
	}
	return true, nil
}

// lifeCycle returns the part of an instance that spouts and bolts share.
func lifeCycle(component any, t *task.Task) (instance task.Instance) {
	if opener, ok := component.(Opener); ok {
		instance.Open = func() error {
			own := newTask(t)
			own.storage.opening.Store(true)
			defer own.storage.opening.Store(false)
			return opener.Open(own)
		}
	}
	if closer, ok := component.(Closer); ok {
		instance.Close = closer.Close
	}
	return instance
}
