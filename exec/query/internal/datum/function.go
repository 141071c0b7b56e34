package datum

import (
	"maps"
	"strings"
)

// Function is a function or an operator. Its result depends only on its arguments.
type Function struct {
	// Takes has a letter for each argument, which is made that kind before the call:
	// n any number, i bigint, d numeric, f float, t text, b boolean, w any time, v interval, a array, j JSON, and * anything.
	// A null in any of those is the result. ? takes anything, and null too. Those after | may be left out, and one before + may repeat or be left out.
	Takes string
	// Gives is Null if it depends on the arguments.
	Gives Kind
	Call  func(arguments []Datum) Datum
}

// Functions has them all by name.
var Functions = func() map[string]Function {
	all := map[string]Function{}
	for _, some := range []map[string]Function{comparisons, numberFunctions, textFunctions, patternFunctions, timeFunctions, nestedFunctions} {
		maps.Copy(all, some)
	}
	for alias, name := range aliases {
		all[alias] = all[name]
	}
	return all
}()

var aliases = map[string]string{
	"!=": "<>", "mod": "%", "power": "^", "pow": "^", "ceiling": "ceil", "char_length": "length", "character_length": "length", "substr": "substring",
	"array_length": "cardinality", "json_array_length": "jsonb_array_length", "json_typeof": "jsonb_typeof", "json_build_object": "jsonb_build_object",
	"json_extract_path": "jsonb_extract_path", "json_extract_path_text": "jsonb_extract_path_text", "to_json": "to_jsonb",
}

var letters = map[byte]Kind{'i': Int, 'd': Decimal, 'f': Float, 't': Text, 'b': Bool, 'v': Interval, 'a': Array, 'j': JSON}

// With returns the call for that many arguments, or nil if it does not take so many. The call may overwrite its arguments.
func (f Function) With(count int) func([]Datum) Datum {
	takes, repeats := strings.CutSuffix(f.Takes, "+")
	needed, optional, _ := strings.Cut(takes, "|")
	if takes = needed + optional; repeats {
		needed, takes = needed[:min(len(needed), len(takes)-1)], takes+strings.Repeat(takes[len(takes)-1:], count)
	}
	if count < len(needed) || count > len(takes) {
		return nil
	}
	kinds := make([]Kind, count)
	for i := range kinds {
		kinds[i] = letters[takes[i]]
	}
	return func(arguments []Datum) Datum {
		for i := range arguments {
			switch a := &arguments[i]; {
			case kinds[i] != Null && a.Kind != kinds[i]:
				*a = a.To(kinds[i])
			case takes[i] == 'n':
				*a = a.Number()
			case takes[i] == 'w':
				*a = a.AnyTime()
			}
			if arguments[i].Kind == Null && takes[i] != '?' {
				return Datum{}
			}
		}
		return f.Call(arguments)
	}
}

// optional returns an argument that may have been left out.
func optional(arguments []Datum, i int, otherwise Datum) Datum {
	if i < len(arguments) {
		return arguments[i]
	}
	return otherwise
}
