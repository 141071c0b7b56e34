package conf

import "maps"

// Type is what a field holds when it is not null. The zero Type means that it is not known.
type Type string

// The types. Untyped is text from a format that has no types, such as CSV.
const (
	BoolType    Type = "bool"
	IntType     Type = "int"
	FloatType   Type = "float"
	DecimalType Type = "decimal"
	TextType    Type = "text"
	UntypedType Type = "untyped"
	BytesType   Type = "bytes"
	TimeType    Type = "time"
	ListType    Type = "list"
	MapType     Type = "map"
)

// IsNumber reports whether the type is one of the three kinds of number.
func (t Type) IsNumber() bool { return t == IntType || t == FloatType || t == DecimalType }

// Types has the type of each field whose type is known.
type Types map[string]Type

// CommonTypes returns the types on which some streams agree.
func CommonTypes(streams []Types) Types {
	common := Types{}
	for i, types := range streams {
		if i == 0 {
			maps.Copy(common, types)
		}
		maps.DeleteFunc(common, func(field string, t Type) bool { return types[field] != t })
	}
	return common
}
