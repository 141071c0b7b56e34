package feed

// Collect adds a value that is no list to a map. A name that comes several times gets the list of its values.
func Collect(values map[string]any, name string, value any) {
	earlier, repeated := values[name]
	if list, ok := earlier.([]any); ok {
		value = append(list, value)
	} else if repeated {
		value = []any{earlier, value}
	}
	values[name] = value
}
